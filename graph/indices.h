// Indices that are known at compile time.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/primitives.h"

namespace ipusim {

/// The places, from 0, that integer `indices` name along an axis of `length`. Throws Error if one
/// is out of range.
std::vector<int64_t> resolve_indices(const HostTensor& indices, int64_t length,
                                     prim::NegativeIndices negative);

}  // namespace ipusim
