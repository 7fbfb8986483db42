#pragma once

#include "graph/proto/proto.h"

namespace ipusim::onnx {

/// Puts each node after those that it reads from, and otherwise keeps their order. It sorts
/// subgraphs too, and notes their captures. Throws Error on a cycle, and on a name that is made
/// twice or never.
void sort_nodes(GraphProto& graph);

}  // namespace ipusim::onnx
