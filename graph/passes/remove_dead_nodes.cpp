#include <algorithm>

#include "graph/passes/passes.h"
#include "graph/passes/rewrite.h"

namespace ipusim {
namespace {

/// The nodes that must run whatever is used: those of ports, assignments, and the ends of the
/// scopes around them.
std::vector<bool> find_effects(const Graph& graph) {
  std::vector<bool> effects(graph.nodes.size());
  for (const auto* ports : {&graph.inputs, &graph.outputs, &graph.states}) {
    for (const Port& port : *ports) effects[graph.values[port.value].node] = true;
  }
  std::vector<bool> open{false};  // for each scope, whether it has had one
  for (size_t i = 0; i < effects.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (node.is<prim::LoopBegin, prim::IfBegin>()) open.push_back(false);
    if (node.is<prim::Assign>()) effects[i] = true;
    if (node.is<prim::LoopEnd, prim::IfEnd>()) {
      effects[i] = effects[i] || open.back();
      open.pop_back();
    }
    if (effects[i]) open.back() = true;
  }
  return effects;
}

}  // namespace

Graph remove_dead_nodes(const Graph& graph) {
  std::vector<bool> live = find_effects(graph);
  std::vector<bool> live_scopes;  // a scope's markers live or die with its last one
  for (size_t i = live.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    if (node.is<prim::LoopEnd, prim::IfEnd>()) live_scopes.push_back(live[i]);
    if (node.opens_scope()) live[i] = live_scopes.back();
    if (node.is<prim::LoopBegin, prim::IfBegin>()) live_scopes.pop_back();
    if (!live[i]) continue;
    for (const ValueId input : node.inputs) live[graph.values[input].node] = true;
  }

  return rewrite(graph, [&](GraphBuilder& builder, const Node& node, const auto& inputs) {
    if (!live[&node - graph.nodes.data()])
      return std::vector<ValueId>(node.outputs.size(), kDropped);
    return copy_node(builder, graph, node, inputs);
  });
}

}  // namespace ipusim
