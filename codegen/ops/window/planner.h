// How a window op's results are cut into blocks.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "codegen/layout/lie.h"
#include "codegen/ops/window/geometry.h"

namespace ipusim::window {

struct Plan {
  int64_t grain = 1;
  Shape block;  ///< of outputs; its planes are whole grains
  int64_t cycles = 0;
};

/// Where to put an operand that has no place yet: in grains, so that it need not be transposed.
std::vector<Piece> free_chunks(const Target& target, const Problem& problem, int64_t grain);

/// There is a lie for each operand. Of a free one, nothing else is read.
Plan plan_windows(const Target& target, const Problem& problem, std::span<const Lie> lies);

}  // namespace ipusim::window
