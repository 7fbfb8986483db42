#pragma once

#include <cstdint>
#include <vector>

#include "codegen/layout/piece.h"
#include "graph/primitives.h"

namespace ipusim {

/// The most partials that a tile combines in one stage.
inline constexpr int64_t kPartialsFanIn = 32;
/// Regions are not cut finer than this, so that messages are worth their set-up.
inline constexpr int64_t kSmallestPartialsShare = 16;

/// Some elements of a result, for which tiles[p] has computed partial value p.
struct PartialGroup {
  /// In the result's coordinates. Its strides only say how to nest the axes in memory.
  Piece region;
  std::vector<int32_t> tiles;
};

struct Combined {
  std::vector<Piece> pieces;
  int64_t estimated_cycles = 0;
};

/// A piece of the result as the same elements of partial `p`.
Piece in_partial(Piece piece, int64_t p);

/// Combines partial values in order, in f32 if they are floats, and rounds once to `dtype`. The
/// work is shared by each group's tiles, in stages if they are many. Dimension 0 of `partials`
/// is p, and the others are the result's; only the groups' elements need be there. Returns the
/// pieces of the result, dense, in variables with this label (or where they lay, if there is
/// nothing to do).
Combined combine_partials(Program& program, const DistributedTensor& partials,
                          const std::vector<PartialGroup>& groups, prim::ReduceOp op, DType dtype,
                          int32_t label);

}  // namespace ipusim
