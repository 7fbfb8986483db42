#include "graph/passes/rewrite.h"

#include "support/error.h"

namespace ipusim {

std::vector<ValueId> copy_node(GraphBuilder& builder, const Graph& graph, const Node& node,
                               const std::vector<ValueId>& inputs) {
  return builder.add_node(node.primitive, inputs, result_types(graph, node));
}

void Renaming::replace(const Node& node, const RewriteRule& rule) {
  std::vector<ValueId> inputs = node.inputs;
  for (ValueId& input : inputs) input = values_[input];
  builder_.set_origin(node.origin);
  const std::vector<ValueId> results = rule(builder_, node, inputs);
  ensure(results.size() == node.outputs.size(), "a rewrite replaces every result");
  for (size_t i = 0; i < results.size(); ++i) {
    values_[node.outputs[i]] = results[i];
    if (results[i] != kDropped) builder_.name(results[i], source_.values[node.outputs[i]].name);
  }
}

void Renaming::copy(const Node& node) {
  replace(node, [&](GraphBuilder& builder, const Node&, const std::vector<ValueId>& inputs) {
    return copy_node(builder, source_, node, inputs);
  });
}

std::vector<Port> Renaming::ports(std::vector<Port> of_source) const {
  for (Port& port : of_source) {
    port.value = values_[port.value];
    ensure(port.value != kDropped, "a rewrite keeps the ports");
  }
  return of_source;
}

Graph rewrite(const Graph& graph, const RewriteRule& rule) {
  GraphBuilder builder({.origins = graph.origins});
  Renaming renamed(graph, builder);
  for (const Node& node : graph.nodes) renamed.replace(node, rule);
  Graph result = builder.graph();
  result.inputs = renamed.ports(graph.inputs);
  result.outputs = renamed.ports(graph.outputs);
  result.states = renamed.ports(graph.states);
  return result;
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) ++uses[input];
  }
  for (const Port& port : graph.outputs) ++uses[port.value];
  return uses;
}

std::vector<TensorType> result_types(const Graph& graph, const Node& node) {
  std::vector<TensorType> types;
  types.reserve(node.outputs.size());
  for (const ValueId output : node.outputs) types.push_back(graph.type(output));
  return types;
}

}  // namespace ipusim
