// What a planner knows of where an operand is.
#pragma once

#include <cstdint>

#include "codegen/layout/piece.h"

namespace ipusim {

/// Activations keep this many channels together, so layers can pass them on in long runs.
inline constexpr int kChannelBlock = 16;

struct Lie {
  /// It has no place yet. The rest then says how it would lie if it were only spread out.
  bool is_free = false;
  Axes axes;                  ///< of a typical piece, outermost in memory first; none has 1 trip
  int64_t elements = 1;       ///< that are stored
  int64_t tile_elements = 1;  ///< on the tile with the most
};

Lie lie_of(const Program& program, const DistributedTensor& tensor);

/// Of a free operand of `elements`, if each tile were to hold a piece like `share`.
Lie free_lie(const Piece& share, int64_t elements);

}  // namespace ipusim
