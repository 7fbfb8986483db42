// What the planner knows of where an operand is.
#pragma once

#include <cstdint>

#include "codegen/layout/piece.h"

namespace ipusim {

// The dimensions of x [batch, group, in, field...] after dilation and padding, of y [batch, group,
// out, field...], and of w [group, out, in, kernel...].
inline constexpr int32_t kBatchDim = 0;
inline constexpr int32_t kGroupDim = 1;
inline constexpr int32_t kChannelDim = 2;
inline constexpr int32_t kWeightGroupDim = 0;
inline constexpr int32_t kWeightOutDim = 1;
inline constexpr int32_t kWeightInDim = 2;
inline int32_t field_dim(size_t axis) { return static_cast<int32_t>(3 + axis); }

/// Activations keep this many channels together, so layers can pass them on in long runs.
inline constexpr int kChannelBlock = 16;

enum Side : uint8_t { kInputSide, kWeightSide };
inline constexpr Side kSides[] = {kInputSide, kWeightSide};

/// With the operands as matrices, the dimension that counts their rows.
inline int32_t row_dim(Side side) { return side == kInputSide ? kBatchDim : kWeightOutDim; }

struct Lie {
  /// It has no place yet. The rest then says how it would lie if it were only spread out.
  bool is_free = false;
  Axes axes;                  ///< of a typical piece, outermost in memory first; none has 1 trip
  int64_t elements = 1;       ///< that are stored
  int64_t tile_elements = 1;  ///< on the tile with the most

  int32_t inner_dim() const { return axes.empty() ? kChannelDim : axes.back().dim; }
};

Lie lie_of(const Program& program, const DistributedTensor& tensor);

/// Of a free operand of `elements`, if each tile were to hold a piece like `share`.
Lie free_lie(const Piece& share, int64_t elements);

}  // namespace ipusim
