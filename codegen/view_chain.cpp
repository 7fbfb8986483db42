#include "codegen/view_chain.h"

#include <algorithm>

#include "graph/passes/rewrite.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

constexpr int64_t kFewestPieces = 1 << 18;
constexpr int64_t kPiecesForEachTile = 1024;
/// A whole chain may make this many times as many as one view.
constexpr int64_t kChainFactor = 128;

int64_t most_pieces(const Target& target) {
  return std::max(kFewestPieces, kPiecesForEachTile * target.tiles);
}

std::string describe(const Graph& graph, ValueId value) {
  return fmt::format("'{}' {}", printable(graph.values[value].name), to_string(graph.type(value)));
}

}  // namespace

void check_piece_count(size_t pieces, const Graph& graph, const Node& view, const Target& target) {
  if (static_cast<int64_t>(pieces) <= most_pieces(target)) return;
  fail("{} is joined from over {} separate pieces; try Tile or Expand to repeat a tensor",
       describe(graph, view.outputs[0]), with_commas(most_pieces(target)));
}

std::vector<ValueId> view_operands(const Graph& graph, const KnownTensors& tensors,
                                   const Node& view, const Target& target) {
  const auto* concat = std::get_if<prim::Concat>(&view.primitive);
  if (concat == nullptr) return view.inputs;
  std::vector<ValueId> parts;
  for (std::vector<ValueId> pending(view.inputs.rbegin(), view.inputs.rend()); !pending.empty();) {
    const ValueId part = pending.back();
    pending.pop_back();
    const Node& maker = graph.producer(part);
    const auto* inner = std::get_if<prim::Concat>(&maker.primitive);
    if (!tensors[part] && inner != nullptr && inner->axis == concat->axis) {
      pending.insert(pending.end(), maker.inputs.rbegin(), maker.inputs.rend());
    } else {
      parts.push_back(part);
      check_piece_count(parts.size(), graph, view, target);
    }
  }
  return parts;
}

void ViewChain::note_made(ValueId view) {
  pieces_ += std::ssize(tensors_[view]->pieces);
  if (pieces_ < kFewestPieces) return;
  if (pieces_ > kChainFactor * most_pieces(target_)) {
    fail("the chain of views that leads to {} makes over {} pieces; try merging some of them",
         describe(graph_, view), with_commas(kChainFactor * most_pieces(target_)));
  }
  if (uses_.empty()) uses_ = count_uses(graph_);
  if (uses_[view] == 1) used_once_.insert(view);
  for (const ValueId operand : graph_.producer(view).inputs) {
    if (used_once_.erase(operand) > 0) tensors_[operand].reset();
  }
}

}  // namespace ipusim
