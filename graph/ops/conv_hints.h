#pragma once

#include <vector>

#include "graph/ops/op.h"

namespace ipusim::onnx {

/// Changes the options that the node's hint attributes name. A hint has one value for each
/// convolution, or one for them all.
void apply_conv_hints(OpCall& node, std::vector<ConvOperands>& convs);

}  // namespace ipusim::onnx
