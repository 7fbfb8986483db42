#pragma once

#include <vector>

#include "graph/onnx/import.h"

namespace ipusim::onnx {

/// The model's inputs, and those of its optional ones that `options` supply.
std::vector<InputInfo> inputs_in_use(const Model& model, const ImportOptions& options);

/// The type of each of `inputs`, from what the model declares and what `options` add. Throws
/// Error if they disagree, leave a size open, or name something that the model does not have.
std::vector<TensorType> resolve_input_types(const std::vector<InputInfo>& inputs,
                                            const ImportOptions& options);

}  // namespace ipusim::onnx
