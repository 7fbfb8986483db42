#include "graph/onnx/import.h"

#include <set>

#include "graph/builder.h"
#include "graph/onnx/input_types.h"
#include "graph/onnx/proto.h"
#include "graph/ops/registry.h"
#include "graph/simplify.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim::onnx {
namespace {

/// Turns each of a model's nodes into primitives, and keeps track of the names.
class Importer {
 public:
  Importer(const Model& model, const ImportOptions& options) : model_(model.proto()) {
    for (const auto& [name, value] : options.conv_options) {
      set_conv_option(conv_options_, name, value);
    }
    add_inputs(model.inputs(), options);
    for (const NodeProto& node : model_.graph.nodes) add_node(node);
  }

  const Graph& with_outputs(const std::vector<std::string>& anchors) {
    std::set<std::string> added;
    for (const ValueInfoProto& output : model_.graph.outputs) {
      if (!added.insert(output.name).second) continue;
      std::optional<DType> dtype;
      if (output.element_type != 0) dtype = declared_dtype(output, "output");
      builder_.output(output.name, value(output.name), dtype);
    }
    for (const std::string& name : anchors) {
      if (added.insert(name).second) builder_.output(name, value(name));
    }
    if (added.empty()) fail("the model has no outputs");
    return builder_.graph();
  }

  std::map<std::string, TensorType> types() const {
    std::map<std::string, TensorType> types;
    for (const auto& [name, tensor] : model_.graph.initializers) {
      if (tensor.value) types[name] = tensor.value->type;
    }
    for (const auto& [name, value] : values_) types[name] = builder_.type(value);
    return types;
  }

 private:
  ValueId bind(const std::string& name, ValueId value) {
    builder_.name(value, name);
    return values_[name] = value;
  }

  /// An initializer becomes a constant when it is first read.
  ValueId value(const std::string& name) {
    if (const auto known = values_.find(name); known != values_.end()) return known->second;
    const auto initializer = model_.graph.initializers.find(name);
    if (initializer == model_.graph.initializers.end()) {
      fail("the output '{}' is not among the model's values", name);
    }
    builder_.set_origin(Origin::kNone);
    return bind(name, builder_.constant(initializer->second.usable_value(
                          fmt::format("the initializer '{}'", name))));
  }

  void add_inputs(const std::vector<InputInfo>& inputs, const ImportOptions& options) {
    const std::vector<TensorType> types = resolve_input_types(inputs, options);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::string& name = inputs[i].name;
      if (options.constants.contains(name)) {
        bind(name, builder_.constant(options.constants.at(name)));
      } else if (inputs[i].fixes_shape) {
        fail(
            "the value of the input '{}' fixes a shape, so it must be known when compiling: run "
            "the model with that input, or make it an initializer",
            name);
      } else {
        bind(name, builder_.input(name, types[i]));
      }
    }
  }

  void add_node(const NodeProto& node) {
    std::vector<std::optional<ValueId>> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : std::optional(value(name)));
    }
    builder_.begin_origin({node.name, node.op_type});
    try {
      OpCall call(node, model_.opsets.at(node.domain), std::move(inputs), conv_options_, builder_);
      const std::vector<ValueId> results = call.import(*find_op(node.domain, node.op_type));
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (!node.outputs[i].empty()) bind(node.outputs[i], results[i]);
      }
    } catch (const Error& error) {
      fail("{}: {}", describe(node), error.what());
    }
  }

  /// "node 'sum' (Add of 'a' f32[2], 'b' f32[3])"
  std::string describe(const NodeProto& node) const {
    std::string operands;
    for (const std::string& name : node.inputs) {
      if (name.empty()) continue;
      operands += fmt::format("{} '{}' {}", operands.empty() ? " of" : ",", name,
                              to_string(builder_.type(values_.at(name))));
    }
    return printable(fmt::format("node '{}' ({}{})", node.name, node.op_type, operands));
  }

  const ModelProto& model_;
  ConvOptions conv_options_;
  GraphBuilder builder_;
  std::map<std::string, ValueId> values_;
};

}  // namespace

Graph import_model(const Model& model, const ImportOptions& options) {
  return simplify(Importer(model, options).with_outputs(options.anchors));
}

std::map<std::string, TensorType> infer_types(const Model& model, const ImportOptions& options) {
  return Importer(model, options).types();
}

}  // namespace ipusim::onnx
