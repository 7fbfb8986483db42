// Whether a model's nodes are ops that we have, or that the user gives a codelet for.
#pragma once

#include "graph/ops/custom.h"
#include "graph/proto/proto.h"

namespace ipusim::onnx {

/// Throws Error for an op or an opset that no codelet could make up for.
void check_standard_ops(const GraphProto& graph);

/// Throws Error for a custom op without a codelet, and for a codelet without an op.
void check_codelets(const GraphProto& graph, const CodeletFiles& files);

/// Of a node that passed `check_standard_ops`.
const OpDefinition& op_of(const NodeProto& node);

}  // namespace ipusim::onnx
