// What can be said about a model before its shapes are known.
#include <algorithm>
#include <set>

#include "graph/onnx/import.h"
#include "graph/onnx/proto.h"
#include "graph/onnx/sort_nodes.h"
#include "graph/ops/registry.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim::onnx {
namespace {

void check_ops_are_supported(const GraphProto& graph) {
  std::map<std::string, std::vector<std::string>> unsupported;
  for (const NodeProto& node : graph.nodes) {
    if (find_op(node.domain, node.op_type) != nullptr) continue;
    unsupported[qualified_name(node.domain, node.op_type)].push_back(node.name);
  }
  if (unsupported.empty()) return;
  std::string lines;
  for (const auto& [op, nodes] : unsupported) {
    lines += fmt::format("\n  {}, in {}: {}", printable(op), counted(std::ssize(nodes), "node"),
                         quoted_list(nodes));
  }
  fail("the model has {}:{}\nThe supported ops are {}.",
       counted(std::ssize(unsupported), "unsupported op"), lines, supported_ops());
}

void check_opsets(const ModelProto& model) {
  for (const NodeProto& node : model.graph.nodes) {
    const Domain& domain = *find_op(node.domain, node.op_type)->domain;
    const std::string_view name = node.domain.empty() ? "ai.onnx" : domain.name;
    const auto opset = model.opsets.find(node.domain);
    if (opset == model.opsets.end()) {
      fail("the node '{}' needs the opset {}, which the model does not import", node.name, name);
    }
    if (opset->second < domain.oldest_opset || opset->second > domain.newest_opset) {
      fail("the model imports opset {} of {}, and the supported ones are {} to {}", opset->second,
           name, domain.oldest_opset, domain.newest_opset);
    }
  }
}

}  // namespace

std::set<std::string> values_that_fix_shapes(const GraphProto& graph) {
  std::set<std::string> names;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool feeds_shape = std::ranges::any_of(node->outputs, [&](const std::string& output) {
      return !output.empty() && names.contains(output);
    });
    const std::vector<int>& operands = find_op(node->domain, node->op_type)->shape_operands;
    for (int index = 0; index < std::ssize(node->inputs); ++index) {
      if (feeds_shape || std::ranges::count(operands, index) > 0) names.insert(node->inputs[index]);
    }
  }
  return names;
}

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
  auto proto = std::make_shared<ModelProto>();
  try {
    *proto = parse_model_proto(bytes);
    sort_nodes(proto->graph);
  } catch (const Error& error) {
    fail("{} is not a valid ONNX model: {}", what, error.what());
  }
  check_ops_are_supported(proto->graph);
  check_opsets(*proto);
  Model model;
  model.proto_ = std::move(proto);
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

DType declared_dtype(const ValueInfoProto& value, std::string_view role) {
  if (value.element_type == 0) fail("the {} '{}' is not declared as a tensor", role, value.name);
  try {
    return to_dtype(value.element_type);
  } catch (const Error& error) {
    fail("the {} '{}': {}", role, value.name, error.what());
  }
}

}  // namespace ipusim::onnx
