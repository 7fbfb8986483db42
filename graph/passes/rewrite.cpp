#include "graph/passes/rewrite.h"

#include "support/error.h"

namespace ipusim {

Graph rewrite(const Graph& graph, const RewriteRule& rule) {
  GraphBuilder builder({.origins = graph.origins});
  std::vector<ValueId> renamed(graph.values.size(), kDropped);
  for (const Node& node : graph.nodes) {
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) input = renamed[input];
    builder.set_origin(node.origin);
    const std::vector<ValueId> results = rule(builder, node, inputs);
    ensure(results.size() == node.outputs.size(), "a rewrite replaces every result");
    for (size_t i = 0; i < results.size(); ++i) {
      renamed[node.outputs[i]] = results[i];
      if (results[i] != kDropped) builder.name(results[i], graph.values[node.outputs[i]].name);
    }
  }

  const auto renamed_ports = [&](std::vector<Port> ports) {
    for (Port& port : ports) {
      port.value = renamed[port.value];
      ensure(port.value != kDropped, "a rewrite keeps the ports");
    }
    return ports;
  };
  Graph result = builder.graph();
  result.inputs = renamed_ports(graph.inputs);
  result.outputs = renamed_ports(graph.outputs);
  result.states = renamed_ports(graph.states);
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
