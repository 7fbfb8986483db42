// What keeps long chains of views from taking quadratic time or memory. Each view has its own list
// of pieces, and some make that list longer.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "codegen/layout/piece.h"
#include "graph/graph.h"
#include "isa/target.h"

namespace ipusim {

/// By value: where it lies, if that has been worked out.
using KnownTensors = std::vector<std::optional<DistributedTensor>>;

/// Throws Error if `view` may not have so many pieces.
void check_piece_count(size_t pieces, const Graph& graph, const Node& view, const Target& target);

/// What a view is made from. Concatenations of concatenations are joined in one go.
std::vector<ValueId> view_operands(const Graph& graph, const KnownTensors& tensors,
                                   const Node& view, const Target& target);

/// The views that are worked out on the way to one value.
class ViewChain {
 public:
  ViewChain(const Graph& graph, KnownTensors& tensors, const Target& target)
      : graph_(graph), tensors_(tensors), target_(target) {}

  /// Once the chain is long, forgets the operands that only this view needed. Throws Error if it
  /// goes on for far longer still.
  void note_made(ValueId view);

 private:
  const Graph& graph_;
  KnownTensors& tensors_;
  const Target& target_;
  int64_t pieces_ = 0;
  std::vector<int> uses_;
  std::set<ValueId> used_once_;
};

}  // namespace ipusim
