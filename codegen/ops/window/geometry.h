// Which elements a block of a window op's results reads, and how the results are cut into blocks.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/ops/window/codelet.h"
#include "isa/target.h"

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

/// What these outputs read.
Span reach_of(const Problem& problem, size_t axis, Span outputs);

/// Outputs along one axis that have the same taps. When spreading, those are a stride apart.
struct Phase {
  int64_t first = 0;  ///< within the block
  CopyLoop positions;
  std::vector<Tap> taps;  ///< offsets are within the reach
};

std::vector<Phase> phases_of(const Problem& problem, size_t axis, Span outputs);

/// Blocks are [planes / grain][field...][grain], as convolutions give and want them.
struct Plan {
  int64_t grain = 1;
  Shape block;  ///< of outputs; its planes are whole grains
};

Plan plan_windows(const Target& target, const Problem& problem);

}  // namespace ipusim::window
