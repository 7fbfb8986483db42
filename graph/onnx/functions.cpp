#include "graph/onnx/functions.h"

#include <algorithm>

#include "graph/ops/registry.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim::onnx {
namespace {

/// Each level of calls can multiply the nodes, so a small file could ask for any number.
constexpr int64_t kMaxInlinedNodes = 250'000;

/// What the names in a list of nodes stand for. In the model's own graph, that is themselves.
struct Frame {
  const Opsets* opsets = nullptr;
  std::string prefix;
  std::map<std::string, std::string> names;
  std::map<std::string, Attribute> attributes;
  int depth = 0;

  bool is_call() const { return !prefix.empty(); }
};

class Inliner {
 public:
  explicit Inliner(const ModelProto& model) : model_(model) { reserve_names(model.graph); }

  GraphProto copy_graph(const GraphProto& graph, Frame frame) {
    GraphProto copy{.inputs = graph.inputs, .outputs = graph.outputs};
    for (ValueInfoProto& input : copy.inputs) input.name = define(input.name, frame);
    for (const auto& [name, tensor] : graph.initializers) {
      const bool is_input =
          frame.is_call() && std::ranges::count(graph.inputs, name, &ValueInfoProto::name) > 0;
      copy.initializers[is_input ? rename(name, frame) : define(name, frame)] = tensor;
    }
    for (const NodeProto& node : graph.nodes) {
      for (const std::string& output : node.outputs) define(output, frame);
    }
    for (const NodeProto& node : graph.nodes) append(node, frame, copy.nodes);
    for (ValueInfoProto& output : copy.outputs) output.name = rename(output.name, frame);
    return copy;
  }

 private:
  void reserve_names(const GraphProto& graph) {
    for (const ValueInfoProto& input : graph.inputs) taken_[input.name];
    for (const auto& [name, tensor] : graph.initializers) taken_[name];
    for (const NodeProto& node : graph.nodes) {
      for (const std::string& output : node.outputs) taken_[output];
      for (const Subgraph& subgraph : node.subgraphs()) reserve_names(*subgraph);
    }
  }

  /// Within a call, a value gets a name that no other has.
  std::string define(const std::string& name, Frame& frame) {
    if (!frame.is_call() || name.empty()) return name;
    const std::string wanted = frame.prefix + name;
    std::string fresh = wanted;
    while (!taken_.try_emplace(fresh).second)
      fresh = fmt::format("{}/{}", wanted, ++taken_[wanted]);
    return frame.names[name] = fresh;
  }

  static std::string rename(const std::string& name, const Frame& frame) {
    if (!frame.is_call() || name.empty()) return name;
    const auto known = frame.names.find(name);
    if (known == frame.names.end()) {
      fail("the function's value '{}{}' is read, but nothing makes it", frame.prefix, name);
    }
    return known->second;
  }

  static int deeper(const Frame& frame, const NodeProto& node) {
    if (frame.depth < kMaxNesting) return frame.depth + 1;
    fail(
        "functions and subgraphs are nested over {} deep at a node of type '{}'; a function "
        "must not call itself",
        kMaxNesting, printable(node.op_type));
  }

  std::map<std::string, Attribute> copy_attributes(const NodeProto& node, const Frame& frame) {
    std::map<std::string, Attribute> attributes;
    for (const auto& [name, value] : node.attributes) {
      const auto* reference = std::get_if<AttributeReference>(&value);
      if (reference != nullptr && !frame.attributes.contains(reference->name)) continue;
      Attribute& copy = attributes[name] =
          reference == nullptr ? value : frame.attributes.at(reference->name);
      if (auto* subgraph = std::get_if<Subgraph>(&copy)) {
        // A caller's subgraph has its final names already.
        Frame inner = reference == nullptr ? frame : Frame{frame.opsets};
        inner.depth = deeper(frame, node);
        *subgraph = std::make_shared<GraphProto>(copy_graph(**subgraph, std::move(inner)));
      }
    }
    return attributes;
  }

  std::optional<int64_t> opset_of(const std::string& domain, const Frame& frame) const {
    for (const Opsets* opsets : {frame.opsets, &model_.opsets}) {
      if (opsets->contains(domain)) return opsets->at(domain);
    }
    return {};
  }

  void append(const NodeProto& source, const Frame& frame, std::vector<NodeProto>& nodes) {
    if (frame.opsets != &model_.opsets && ++inlined_nodes_ > kMaxInlinedNodes) {
      fail("its functions expand to over {} nodes", with_commas(kMaxInlinedNodes));
    }
    NodeProto node = source;
    node.name = frame.prefix + node.name;
    if (!node.opset) node.opset = opset_of(node.domain, frame);
    for (std::string& name : node.inputs) name = rename(name, frame);
    for (std::string& name : node.outputs) name = rename(name, frame);
    node.attributes = copy_attributes(source, frame);

    const auto function = model_.functions.find({node.domain, node.op_type, node.overload});
    if (function == model_.functions.end() || find_op(node.domain, node.op_type) != nullptr) {
      nodes.push_back(std::move(node));
    } else {
      append_call(node, function->second, deeper(frame, node), nodes);
    }
  }

  void append_call(const NodeProto& call, const FunctionProto& function, int depth,
                   std::vector<NodeProto>& nodes) {
    if (call.inputs.size() > function.inputs.size() ||
        call.outputs.size() > function.outputs.size()) {
      fail("the node '{}' has {} inputs and {} outputs, but the function '{}' has {} and {}",
           call.name, call.inputs.size(), call.outputs.size(), call.op_type, function.inputs.size(),
           function.outputs.size());
    }
    Frame frame{&function.opsets, call.name + "/", {}, call.attributes, depth};
    frame.attributes.insert(function.defaults.begin(), function.defaults.end());
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      frame.names[function.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : "";
    }
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i].empty()) continue;
      const auto [result, is_new] = frame.names.emplace(function.outputs[i], call.outputs[i]);
      if (is_new) continue;
      // The function returns one of its inputs, or one value twice.
      nodes.push_back({.name = call.name,
                       .op_type = "Identity",
                       .opset = kOnnx.newest_opset,
                       .inputs = {result->second},
                       .outputs = {call.outputs[i]}});
    }
    for (const NodeProto& node : function.nodes) {
      for (const std::string& output : node.outputs) {
        if (!frame.names.contains(output)) define(output, frame);
      }
    }
    for (const NodeProto& node : function.nodes) append(node, frame, nodes);
  }

  const ModelProto& model_;
  std::map<std::string, int> taken_;  ///< names, each with the last number that was put after it
  int64_t inlined_nodes_ = 0;
};

}  // namespace

void inline_functions(ModelProto& model) {
  model.graph = Inliner(model).copy_graph(model.graph, {&model.opsets});
  model.functions.clear();
}

}  // namespace ipusim::onnx
