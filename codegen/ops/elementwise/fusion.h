#pragma once

#include <cstdint>
#include <vector>

#include "codegen/lowering.h"
#include "graph/graph.h"

namespace ipusim {

/// Lowers the Elementwise nodes of one graph, each of which it must be given, in order. A result
/// that only feeds one later expression is never stored: it becomes part of that expression.
class ElementwiseLowering {
 public:
  explicit ElementwiseLowering(Lowering& lowering);

  void lower(const Node& node);

 private:
  /// Stores deferred operands of `node` until its expression fits in one codelet.
  void make_room_for(const Node& node);
  void emit(const Node& node);
  /// Counts the work of the nodes in an expression, and returns the current op's.
  int64_t account_for(const std::vector<const Node*>& nodes);

  Lowering& lowering_;
  // For each value.
  std::vector<bool> may_defer_;
  std::vector<bool> deferred_;
  std::vector<bool> counted_;
};

}  // namespace ipusim
