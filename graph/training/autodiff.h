#pragma once

#include <map>
#include <vector>

#include "graph/builder.h"

namespace ipusim {

/// Adds the backward pass to the builder's graph, starting from `seed`, the gradient of `loss`.
/// Returns the gradients of those of `wanted` that the loss depends on, each of its value's type.
/// Throws Error, naming the user's node, if the way there has no gradient.
std::map<ValueId, ValueId> differentiate(GraphBuilder& builder, ValueId loss, ValueId seed,
                                         const std::vector<ValueId>& wanted);

}  // namespace ipusim
