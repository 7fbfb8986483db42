#pragma once

#include <functional>
#include <vector>

#include "graph/builder.h"

namespace ipusim {

/// Stands for a value that the new graph does not need.
constexpr ValueId kDropped = -1;

/// Builds what replaces `node`, whose operands are now `inputs`, and returns its new results.
using RewriteRule = std::function<std::vector<ValueId>(GraphBuilder& builder, const Node& node,
                                                       const std::vector<ValueId>& inputs)>;

/// Builds a new graph node by node. Origins, names and ports carry over.
Graph rewrite(const Graph& graph, const RewriteRule& rule);

/// For each value: the nodes and outputs that read it.
std::vector<int> count_uses(const Graph& graph);

std::vector<TensorType> result_types(const Graph& graph, const Node& node);

}  // namespace ipusim
