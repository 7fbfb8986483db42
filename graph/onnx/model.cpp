// What can be said about a model before its shapes are known.
#include <set>

#include "graph/onnx/functions.h"
#include "graph/onnx/import.h"
#include "graph/onnx/shape_inputs.h"
#include "graph/onnx/sort_nodes.h"
#include "graph/onnx/supported_ops.h"
#include "graph/proto/external_data.h"
#include "graph/proto/proto.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

std::shared_ptr<const ModelProto> parse_and_check(std::string_view bytes, const std::string& what,
                                                  ExternalData external) {
  auto proto = std::make_shared<ModelProto>();
  try {
    *proto = parse_model_proto(bytes, external);
    inline_functions(*proto);
    sort_nodes(proto->graph);
  } catch (const Error& error) {
    fail("{} is not a valid ONNX model: {}", what, error.what());
  }
  check_standard_ops(proto->graph);
  return proto;
}

}  // namespace

std::string to_string(const InputInfo& input) {
  std::string dtype(to_string(input.dtype));
  if (!input.shape) return dtype + "[...]";
  std::string sizes;
  for (const Dimension& dimension : *input.shape) {
    if (!sizes.empty()) sizes += ',';
    if (dimension.size) {
      sizes += std::to_string(*dimension.size);
    } else {
      sizes += dimension.symbol.empty() ? "?" : dimension.symbol;
    }
  }
  return fmt::format("{}[{}]", dtype, sizes);
}

Model Model::parse(std::string_view bytes, const std::string& what) {
  Model model;
  model.proto_ = parse_and_check(bytes, what, {});
  return model;
}

Model Model::parse_file(std::string_view bytes, const std::string& path) {
  Model model;
  model.proto_ = parse_and_check(bytes, path, ExternalData(path));
  return model;
}

std::vector<InputInfo> Model::inputs() const {
  const std::set<std::string> fix_shapes = values_that_fix_shapes(proto_->graph);
  std::vector<InputInfo> inputs;
  for (const ValueInfoProto& input : proto_->graph.inputs) {
    if (proto_->graph.initializers.contains(input.name)) continue;
    inputs.push_back(
        {input.name, declared_dtype(input, "input"), input.shape, fix_shapes.contains(input.name)});
  }
  return inputs;
}

std::vector<InputInfo> Model::optional_inputs() const {
  const GraphProto& graph = proto_->graph;
  const std::set<std::string> fix_shapes = values_that_fix_shapes(graph);
  std::vector<InputInfo> inputs;
  for (const ValueInfoProto& input : graph.inputs) {
    const auto initializer = graph.initializers.find(input.name);
    if (initializer == graph.initializers.end() || !initializer->second.value) continue;
    inputs.push_back({input.name, initializer->second.value->type.dtype, input.shape,
                      fix_shapes.contains(input.name)});
  }
  return inputs;
}

HostTensor parse_tensor(std::string_view bytes, const std::string& what) {
  try {
    ExternalData none;
    const TensorProto tensor = parse_tensor_proto(bytes, none);
    if (!tensor.value) fail("{}", tensor.problem);
    return *tensor.value;
  } catch (const Error& error) {
    fail("{} is not a usable ONNX tensor: {}", what, error.what());
  }
}

}  // namespace ipusim::onnx
