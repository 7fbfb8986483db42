#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/ops/op.h"

namespace ipusim::onnx {

/// Null if the op is not supported.
const OpDefinition* find_op(std::string_view domain, std::string_view type);

/// "Conv" or "ai.graphcore::MultiConv"
std::string qualified_name(std::string_view domain, std::string_view type);

/// By domain and then by type.
std::vector<OpDefinition> all_ops();

/// "Add, Cast, ..."
std::string supported_ops();

// The families. Each is a file of this folder, which ends with its table.
std::vector<OpDefinition> activation_ops();
std::vector<OpDefinition> constant_ops();
std::vector<OpDefinition> control_flow_ops();
std::vector<OpDefinition> convolution_ops();
std::vector<OpDefinition> elementwise_ops();
std::vector<OpDefinition> indexing_ops();
std::vector<OpDefinition> normalization_ops();
std::vector<OpDefinition> pooling_ops();
std::vector<OpDefinition> position_ops();
std::vector<OpDefinition> random_ops();
std::vector<OpDefinition> loss_ops();
std::vector<OpDefinition> matmul_ops();
std::vector<OpDefinition> reduction_ops();
std::vector<OpDefinition> resize_ops();
std::vector<OpDefinition> selection_ops();
std::vector<OpDefinition> slicing_ops();
std::vector<OpDefinition> view_ops();

}  // namespace ipusim::onnx
