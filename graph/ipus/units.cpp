#include "graph/ipus/units.h"

#include <algorithm>

#include "support/text.h"

namespace ipusim {

Unit unit_at(const Graph& graph, size_t begin) {
  size_t end = begin;
  int depth = 0;
  do {
    const Node& node = graph.nodes[end++];
    depth += int{node.opens_scope()} - int{node.closes_scope()};
  } while (depth > 0);
  return {begin, end};
}

bool is_floating(const Node& node) {
  return node.is<prim::Constant, prim::Reshape, prim::Transpose, prim::Broadcast, prim::Pad>();
}

std::optional<ValueId> base_of(const Graph& graph, ValueId value) {
  while (is_floating(graph.producer(value))) {
    if (graph.producer(value).inputs.empty()) return std::nullopt;
    value = graph.producer(value).inputs[0];
  }
  return value;
}

std::vector<ValueId> operands_of(const Graph& graph, Unit unit) {
  std::vector<ValueId> operands;
  for (size_t i = unit.begin; i < unit.end; ++i) {
    for (const ValueId input : graph.nodes[i].inputs) {
      const std::optional<ValueId> base = base_of(graph, input);
      if (base && static_cast<size_t>(graph.values[*base].node) < unit.begin) {
        operands.push_back(*base);
      }
    }
  }
  std::ranges::sort(operands);
  operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
  return operands;
}

const Placement& placement_of(const Graph& graph, const Node& node) {
  static const Placement kAnywhere;
  if (node.origin == Origin::kNone || is_floating(node)) return kAnywhere;
  const Origin& origin = graph.origins[node.origin];
  return (origin.forward == Origin::kNone ? origin : graph.origins[origin.forward]).placement;
}

std::string describe(const Graph& graph, const Node& node) {
  if (node.origin == Origin::kNone) return "an unnamed node";
  return "node '" + printable(graph.origins[node.origin].name) + "'";
}

}  // namespace ipusim
