#pragma once

#include <functional>
#include <map>
#include <vector>

#include "graph/builder.h"
#include "graph/ipus/units.h"

namespace ipusim {

/// Copies some of a graph's nodes into a builder. Floating nodes follow their users.
class NodeCopier {
 public:
  NodeCopier(const Graph& source, GraphBuilder& builder) : source_(source), builder_(builder) {}

  /// From now on `copy` stands for `value`.
  void bind(ValueId value, ValueId copy);
  void forget(ValueId value);
  bool has(ValueId value) const { return copies_.contains(value); }
  /// Its base must have been copied or bound.
  ValueId get(ValueId value);

  void copy(Unit unit);
  /// A node like `node` that has only these operands and results.
  void copy(const Node& node, const std::vector<ValueId>& inputs,
            const std::vector<ValueId>& outputs);

 private:
  const Graph& source_;
  GraphBuilder& builder_;
  std::map<ValueId, ValueId> copies_;
  std::map<std::pair<ValueId, ValueId>, ValueId> floating_;  ///< by value and its operand's copy
};

}  // namespace ipusim
