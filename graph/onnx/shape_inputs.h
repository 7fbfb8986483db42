#pragma once

#include <set>
#include <string>

#include "graph/proto/proto.h"

namespace ipusim::onnx {

/// The values whose elements decide operands such as k, axes and shapes.
std::set<std::string> values_that_fix_shapes(const GraphProto& graph);

}  // namespace ipusim::onnx
