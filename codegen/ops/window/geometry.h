// Which elements a block of a window op's results reads, and in which loops.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/layout/piece.h"
#include "codegen/ops/window/codelet.h"

namespace ipusim::window {

/// The batch and the channels are one dimension here: shapes are [planes, field...].
struct Problem {
  Kernel kernel;
  prim::Window window;
  bool spreads = false;  ///< the input, and not the output, has an element for each window
  int64_t channels = 1;
  Shape input;
  Shape output;

  size_t axes() const { return window.kernel.size(); }
};

/// Positions along one axis of the field. An input's may lie in its padding.
struct Span {
  int64_t first = 0;
  int64_t count = 0;
};

/// A span for each dimension of [planes, field...].
using Region = std::vector<Span>;

Region whole(const Shape& shape);

/// The dense piece [planes / grain][field...][grain], as convolutions give and want them.
Piece blocked(const Region& region, int64_t grain);

/// What these outputs read.
Region reach_of(const Problem& problem, Region outputs);

/// The work of each vertex for a block of outputs, whose reach is blocked as it is. Addresses are
/// offsets in the two blocks.
std::vector<Pass> passes_of(const Problem& problem, const Region& outputs, int64_t grain);

}  // namespace ipusim::window
