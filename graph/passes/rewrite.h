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

/// The rule that changes nothing.
std::vector<ValueId> copy_node(GraphBuilder& builder, const Graph& graph, const Node& node,
                               const std::vector<ValueId>& inputs);

/// Follows a graph's values into a builder, while its nodes are rebuilt there.
class Renaming {
 public:
  Renaming(const Graph& source, GraphBuilder& builder)
      : source_(source), builder_(builder), values_(source.values.size(), kDropped) {}

  ValueId& operator[](ValueId value) { return values_[value]; }
  ValueId operator[](ValueId value) const { return values_[value]; }

  /// The node's origin and its results' names carry over.
  void replace(const Node& node, const RewriteRule& rule);
  void copy(const Node& node);

  std::vector<Port> ports(std::vector<Port> of_source) const;

 private:
  const Graph& source_;
  GraphBuilder& builder_;
  std::vector<ValueId> values_;
};

/// Builds a new graph node by node. Origins, names and ports carry over.
Graph rewrite(const Graph& graph, const RewriteRule& rule);

/// For each value: the nodes and outputs that read it.
std::vector<int> count_uses(const Graph& graph);

std::vector<TensorType> result_types(const Graph& graph, const Node& node);

}  // namespace ipusim
