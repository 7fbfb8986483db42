#include "graph/onnx/functions.h"

#include <set>

#include "graph/ops/registry.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim::onnx {
namespace {

/// Each level of calls can multiply the nodes, so a small file could ask for any number.
constexpr int64_t kMaxInlinedNodes = 250'000;
/// Likewise, each of those nodes has its own copy of its names and attributes.
constexpr int64_t kMaxInlinedBytes = int64_t{256} << 20;

/// Roughly what a copy takes. Tensors are shared, and subgraphs are counted as they are copied.
struct Footprint {
  template <typename T>
  int64_t operator()(const T& /*value*/) const {
    return sizeof(T);
  }
  int64_t operator()(const std::string& text) const { return sizeof text + std::ssize(text); }
  int64_t operator()(const Attribute& value) const { return std::visit(*this, value); }
  int64_t operator()(const TensorProto& tensor) const { return sum(tensor.name, tensor.problem); }
  int64_t operator()(const Dimension& axis) const { return sum(axis.size, axis.symbol); }
  int64_t operator()(const ValueInfoProto& value) const {
    return value.shape ? sum(value.name, *value.shape) : sum(value.name);
  }
  int64_t operator()(const NodeProto& node) const {
    return sum(node.name, node.domain, node.op_type, node.overload, node.inputs, node.outputs,
               node.attributes);
  }
  template <typename T>
  int64_t operator()(const std::vector<T>& list) const {
    int64_t bytes = 0;
    for (const T& each : list) bytes += sum(each);
    return bytes;
  }
  template <typename T>
  int64_t operator()(const std::map<std::string, T>& map) const {
    int64_t bytes = 0;
    for (const auto& [key, value] : map) bytes += sum(key, value);
    return bytes;
  }

  template <typename... Parts>
  int64_t sum(const Parts&... parts) const {
    return ((*this)(parts) + ...);
  }
};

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
    charge(frame, graph.inputs, graph.outputs, graph.initializers, frame.prefix, frame.names,
           frame.attributes);
    std::set<std::string_view> inputs;
    for (const ValueInfoProto& input : graph.inputs) inputs.insert(input.name);
    GraphProto copy{.inputs = graph.inputs, .outputs = graph.outputs};
    for (ValueInfoProto& input : copy.inputs) input.name = define(input.name, frame);
    for (const auto& [name, tensor] : graph.initializers) {
      copy.initializers[inputs.contains(name) ? rename(name, frame) : define(name, frame)] = tensor;
    }
    for (const NodeProto& node : graph.nodes) {
      for (const std::string& output : node.outputs) define(output, frame);
    }
    for (const NodeProto& node : graph.nodes) append(node, frame, copy.nodes);
    for (ValueInfoProto& output : copy.outputs) output.name = rename(output.name, frame);
    return copy;
  }

 private:
  bool is_inlined(const Frame& frame) const { return frame.opsets != &model_.opsets; }

  template <typename... Parts>
  void charge(const Frame& frame, const Parts&... copied) {
    if (is_inlined(frame) && (inlined_bytes_ += Footprint().sum(copied...)) > kMaxInlinedBytes) {
      fail("its functions expand to over {} MiB of names and attributes", kMaxInlinedBytes >> 20);
    }
  }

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
    charge(frame, wanted);
    std::string fresh = wanted;
    while (!taken_.try_emplace(fresh).second)
      fresh = fmt::format("{}/{}", wanted, ++taken_[wanted]);
    return frame.names[name] = fresh;
  }

  std::string rename(const std::string& name, const Frame& frame) {
    if (!frame.is_call() || name.empty()) return name;
    const auto known = frame.names.find(name);
    if (known == frame.names.end()) {
      fail("the function's value '{}{}' is read, but nothing makes it", frame.prefix, name);
    }
    charge(frame, known->second);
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
      if (reference != nullptr) charge(frame, copy);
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
    if (is_inlined(frame) && ++inlined_nodes_ > kMaxInlinedNodes) {
      fail("its functions expand to over {} nodes", with_commas(kMaxInlinedNodes));
    }
    charge(frame, source, frame.prefix);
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
    charge(frame, function.defaults, function.inputs, function.outputs, call);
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
  int64_t inlined_bytes_ = 0;
};

}  // namespace

void inline_functions(ModelProto& model) {
  model.graph = Inliner(model).copy_graph(model.graph, {&model.opsets});
  model.functions.clear();
}

}  // namespace ipusim::onnx
