#pragma once

#include "graph/proto/proto.h"

namespace ipusim::onnx {

/// Replaces each call of a model's function by its body, and gives every node its opset. What is
/// inside a call is named "CALL/NAME". Throws Error on recursion and on calls that do not fit.
void inline_functions(ModelProto& model);

}  // namespace ipusim::onnx
