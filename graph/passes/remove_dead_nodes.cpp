#include <algorithm>

#include "graph/passes/passes.h"
#include "graph/passes/rewrite.h"

namespace ipusim {

Graph remove_dead_nodes(const Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const Port& port : graph.inputs) needed[port.value] = true;
  for (const Port& port : graph.outputs) needed[port.value] = true;
  const auto is_live = [&](const Node& node) {
    return std::ranges::any_of(node.outputs, [&](ValueId output) { return bool{needed[output]}; });
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!is_live(*node)) continue;
    for (const ValueId input : node->inputs) needed[input] = true;
  }

  return rewrite(graph, [&](GraphBuilder& builder, const Node& node, const auto& inputs) {
    if (!is_live(node)) return std::vector<ValueId>(node.outputs.size(), kDropped);
    return builder.add_node(node.primitive, inputs, result_types(graph, node));
  });
}

}  // namespace ipusim
