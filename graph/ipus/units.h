// What the passes that spread a graph over chips and stages have in common.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace ipusim {

/// Nodes that stay together: one node, or a scope from its first marker to its last.
struct Unit {
  size_t begin = 0;
  size_t end = 0;
};

/// The unit that starts at node `begin`.
Unit unit_at(const Graph& graph, size_t begin);

/// Constants, and views that hold all of their operand, belong nowhere: they are made again
/// wherever they are needed.
bool is_floating(const Node& node);

/// What a floating value is a view of. Nothing if that is a constant.
std::optional<ValueId> base_of(const Graph& graph, ValueId value);

/// The bases of what a unit reads from before it, each once.
std::vector<ValueId> operands_of(const Graph& graph, Unit unit);

/// Where the user put a node, or the node that it is the gradient of.
const Placement& placement_of(const Graph& graph, const Node& node);

/// "node 'conv1'"
std::string describe(const Graph& graph, const Node& node);

}  // namespace ipusim
