// prim::Reduce: each tile reduces its pieces, then tiles that share results combine them.
#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <numeric>
#include <optional>

#include "codegen/layout/move_cost.h"
#include "codegen/layout/redistribution.h"
#include "codegen/ops/balance.h"
#include "codegen/ops/ops.h"
#include "codegen/ops/partials.h"
#include "codegen/ops/reduce/tile_reducer.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim {
namespace {

using reduce::TileReducer;

/// A tile is worth its exchange and its vertex from this many elements on.
constexpr int64_t kSmallestShare = 512;
/// When the innermost axis is kept, blocks are at least this wide if they can be.
constexpr int64_t kNarrowestBlock = 8;
/// Each piece costs a vertex or more, so a tile's pieces should not be smaller on average.
constexpr int64_t kSmallestPiece = 64;
constexpr int64_t kAffordablePieces = 8;

bool is_dense(const Piece& piece) {
  return std::ranges::is_permutation(piece.axes, densified(piece).axes);
}

/// Equal for pieces with the same coordinates, however they lie in memory.
std::vector<int64_t> coordinates_of(Piece piece) {
  std::ranges::sort(piece.axes, {},
                    [](const Axis& axis) { return std::pair(axis.dim, axis.step); });
  std::vector<int64_t> key(piece.origin.begin(), piece.origin.end());
  for (const Axis& axis : piece.axes) key.insert(key.end(), {axis.dim, axis.count, axis.step});
  return key;
}

class ReduceLowering {
 public:
  ReduceLowering(Lowering& lowering, const Node& node, const prim::Reduce& reduce)
      : lowering_(lowering),
        program_(lowering.program()),
        op_(reduce.op),
        operand_(node.inputs[0]),
        type_(lowering.graph().type(operand_)),
        result_type_(lowering.graph().type(node.outputs[0])),
        label_(lowering.label(node.outputs[0])) {
    int32_t kept = 0;
    for (size_t dim = 0; dim < type_.shape.size(); ++dim) {
      const bool reduced = std::ranges::binary_search(reduce.axes, static_cast<int>(dim));
      result_dims_.push_back(reduced ? kReduced : kept++);
    }
  }

  DistributedTensor run() {
    ensure(element_count(type_.shape) > 0, "a reduction of no elements is a constant of the graph");
    return {result_type_.dtype, result_type_.shape, reduce_pieces(input_pieces())};
  }

 private:
  static constexpr int32_t kReduced = -1;

  /// Neighbouring axes in memory that are all kept or all reduced.
  struct Run {
    int64_t count = 1;
    bool reduced = false;
  };

  bool is_reduced(int32_t dim) const { return result_dims_[dim] == kReduced; }

  /// Dense pieces, any two of which give the same elements of the result or none in common.
  std::vector<Piece> input_pieces() {
    if (lowering_.is_free(operand_)) lowering_.place(operand_, grid_layout());
    const DistributedTensor& input = lowering_.tensor(operand_);
    moved_ = !can_stay(input);
    std::vector<Piece> pieces;
    Layout wanted = moved_ ? grid_layout() : Layout{};
    if (!moved_) {
      for (const Piece& piece : input.pieces) {
        if (is_dense(piece)) {
          pieces.push_back(densified(piece, piece.offset));
        } else {
          wanted.push_back({tile_of(piece), {densified(piece)}});
        }
      }
    }
    cycles_ += gather_cycles(input, wanted);
    Redistribution moves(program_);
    const auto addresses = moves.gather(input, wanted, program_.add_label("input"));
    moves.emit("gather");
    for (Piece& piece : assemble(type_, wanted, addresses).pieces) {
      pieces.push_back(std::move(piece));
    }
    return pieces;
  }

  int64_t gather_cycles(const DistributedTensor& input, const Layout& wanted) const {
    if (wanted.empty()) return 0;
    const int64_t size = device_size_of(type_.dtype);
    const Block& largest = *std::ranges::max_element(wanted, {}, &Block::end_offset);
    const MoveCost move = moved_ ? estimate_move(program_.target, lie_of(program_, input),
                                                 largest.pieces, std::ssize(wanted), size)
                                 : MoveCost{.unpack = estimate_copy(largest.end_offset(), size,
                                                                    reduce::kMaxLanes, false)};
    return move.exchange_cycles(program_.target) + move.copy_cycles();
  }

  int32_t tile_of(const Piece& piece) const { return program_.variables[piece.variable].tile; }

  bool can_stay(const DistributedTensor& input) const {
    if (!is_balanced(program_, input)) return false;
    std::vector<int64_t> budget(program_.target.tiles, kAffordablePieces * kSmallestPiece);
    for (const Piece& piece : input.pieces) {
      budget[tile_of(piece)] += piece.elements() - kSmallestPiece;
    }
    if (std::ranges::min(budget) < 0) return false;
    // The regions cover the result, so they overlap if they add up to more.
    int64_t covered = 0;
    for (const auto& group : group_by_region(input.pieces)) {
      covered += region_of(*group.front()).elements();
    }
    return covered == element_count(result_type_.shape);
  }

  /// Row-major blocks. Reduced axes are cut only when the kept ones cannot occupy the tiles.
  Layout grid_layout() const {
    Index kept(type_.shape.begin(), type_.shape.end());
    Index reduced = kept;
    bool keeps_innermost = false;
    for (int32_t dim = 0; dim < std::ssize(kept); ++dim) {
      (is_reduced(dim) ? kept : reduced)[dim] = 1;
      if (type_.shape[dim] > 1) keeps_innermost = !is_reduced(dim);
    }
    const Index origin(kept.size(), 0);
    const int64_t tiles = std::min<int64_t>(program_.target.tiles,
                                            ceil_div(element_count(type_.shape), kSmallestShare));
    const int64_t most_parts =
        ceil_div(element_count(result_type_.shape), keeps_innermost ? kNarrowestBlock : 1);
    const auto kept_parts = split(box(origin, kept), std::min(tiles, most_parts));
    const auto reduced_parts = split(box(origin, reduced), tiles / std::ssize(kept_parts));

    const auto chosen =
        lowering_.emptiest_tiles(std::ssize(kept_parts) * std::ssize(reduced_parts));
    Layout layout;
    for (const Piece& kept_part : kept_parts) {
      for (const Piece& reduced_part : reduced_parts) {
        layout.push_back({chosen[layout.size()], {product_of(kept_part, reduced_part)}});
      }
    }
    return layout;
  }

  /// The row-major box of two boxes that extend in different dimensions.
  static Piece product_of(const Piece& first, const Piece& second) {
    Index origin = first.origin;
    Index extents(origin.size(), 1);
    for (size_t dim = 0; dim < origin.size(); ++dim) origin[dim] += second.origin[dim];
    for (const Axis& axis : first.axes) extents[axis.dim] = axis.count;
    for (const Axis& axis : second.axes) extents[axis.dim] = axis.count;
    return box(origin, extents);
  }

  /// The elements of the result that a piece contributes to, dense and nested as it has them.
  Piece region_of(const Piece& piece) const {
    Piece region;
    for (int32_t dim = 0; dim < std::ssize(piece.origin); ++dim) {
      if (!is_reduced(dim)) region.origin.push_back(piece.origin[dim]);
    }
    for (const Axis& axis : piece.axes) {
      if (is_reduced(axis.dim) || axis.count == 1) continue;
      region.axes.push_back({result_dims_[axis.dim], axis.count, axis.step, axis.stride});
    }
    return densified(region);
  }

  std::vector<std::vector<const Piece*>> group_by_region(const std::vector<Piece>& pieces) const {
    std::vector<std::vector<const Piece*>> groups;
    std::map<std::vector<int64_t>, size_t> positions;
    for (const Piece& piece : pieces) {
      const auto [entry, is_new] =
          positions.try_emplace(coordinates_of(region_of(piece)), groups.size());
      if (is_new) groups.emplace_back();
      groups[entry->second].push_back(&piece);
    }
    return groups;
  }

  std::vector<Piece> reduce_pieces(const std::vector<Piece>& pieces) {
    TileReducer reducer(program_, op_);
    std::vector<Piece> result;
    std::vector<PartialGroup> shared;
    DistributedTensor partials{reduce::partial_type(type_.dtype), result_type_.shape};
    int64_t most_partials = 1;
    for (const auto& group : group_by_region(pieces)) {
      if (group.size() == 1) {
        result.push_back(reduce_piece(reducer, *group.front(), result_type_.dtype, label_));
        continue;
      }
      shared.push_back({region_of(*group.front())});
      for (const Piece* piece : group) {
        const Piece partial =
            reduce_piece(reducer, *piece, partials.dtype, reducer.partials_label());
        partials.pieces.push_back(in_partial(partial, std::ssize(shared.back().tiles)));
        shared.back().tiles.push_back(tile_of(*piece));
      }
      most_partials = std::max(most_partials, std::ssize(group));
    }
    cycles_ += reducer.emit("reduce", element_count(type_.shape));

    partials.shape.insert(partials.shape.begin(), most_partials);
    Combined combined =
        combine_partials(program_, partials, shared, op_, result_type_.dtype, label_);
    for (Piece& piece : combined.pieces) result.push_back(std::move(piece));
    program_.note_plan(
        fmt::format("{} of {} pieces {}, up to {} for each result, estimated {} cycles",
                    reduce::name_of(op_), pieces.size(), moved_ ? "after an exchange" : "in place",
                    most_partials, cycles_ + combined.estimated_cycles));
    return result;
  }

  /// The axes of a dense piece, outermost first. At least one run is reduced.
  std::vector<Run> runs_of(const Piece& piece) const {
    std::vector<Run> runs;
    for (const Axis& axis : densified(piece).axes) {
      if (axis.count == 1) continue;
      const bool reduced = is_reduced(axis.dim);
      if (runs.empty() || runs.back().reduced != reduced) runs.push_back({1, reduced});
      runs.back().count *= axis.count;
    }
    if (std::ranges::none_of(runs, &Run::reduced)) runs.insert(runs.begin(), {1, true});
    return runs;
  }

  /// One reduced run at a time, the longest first, which keeps the temporaries small.
  Piece reduce_piece(TileReducer& reducer, const Piece& piece, DType dtype, int32_t label) const {
    std::vector<Run> runs = runs_of(piece);
    const auto elements = [](auto first, auto last) {
      return std::accumulate(first, last, int64_t{1},
                             [](int64_t count, const Run& run) { return count * run.count; });
    };
    reduce::Matrices data{{piece.variable, piece.offset * device_size_of(type_.dtype)},
                          type_.dtype};
    for (auto left = std::ranges::count_if(runs, &Run::reduced); left > 0; --left) {
      const auto longest = std::ranges::max_element(
          runs, {}, [](const Run& run) { return run.reduced ? run.count : 0; });
      data.count = elements(runs.begin(), longest);
      data.rows = longest->count;
      data.columns = elements(longest + 1, runs.end());
      data.stride = data.rows * data.columns;
      const DType next = left == 1 ? dtype : reduce::partial_type(dtype);
      data.address = reducer.reduce(data, next, left == 1 ? label : reducer.partials_label());
      data.dtype = next;
      runs.erase(longest);
    }
    Piece result = region_of(piece);
    result.variable = data.address.variable;
    return result;
  }

  Lowering& lowering_;
  Program& program_;
  prim::ReduceOp op_;
  ValueId operand_;
  const TensorType& type_;
  const TensorType& result_type_;
  int32_t label_;
  std::vector<int32_t> result_dims_;  ///< for each dimension of the operand
  bool moved_ = false;
  int64_t cycles_ = 0;  ///< an estimate of the steps so far
};

}  // namespace

void lower(Lowering& lowering, const Node& node, const prim::Reduce& reduce) {
  lowering.define(node.outputs[0], ReduceLowering(lowering, node, reduce).run());
}

}  // namespace ipusim
