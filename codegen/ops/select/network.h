// A bitonic network over blocks of entries, cut down to what the best few blocks need.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>

namespace ipusim::selection {

/// One step: blocks meet in pairs, and the lower-numbered of each takes the better entries.
struct NetworkStep {
  int64_t mask = 0;    ///< block i meets block i ^ mask
  int64_t period = 0;  ///< blocks are in groups of this many ...
  int64_t kept = 0;    ///< ... of which only the first few are needed afterwards

  int64_t partner(int64_t block) const { return block ^ mask; }
  bool needs(int64_t block) const { return block % period < kept; }
};

using StepVisitor = std::function<void(const NetworkStep&)>;

/// The network works on runs of blocks whose length is a power of two.
inline int64_t network_run(int64_t blocks) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(blocks));
}

/// Visits the steps that sort a run of blocks after each has met its mirror image in another.
inline void for_each_sorting_step(int64_t run, int64_t period, int64_t kept,
                                  const StepVisitor& visit) {
  for (int64_t distance = run / 2; distance > 0; distance /= 2) visit({distance, period, kept});
}

/// Visits the steps that leave the first `kept` of `blocks` in order. With one block kept, they
/// make a binary tree.
inline void for_each_network_step(int64_t blocks, int64_t kept, const StepVisitor& visit) {
  kept = network_run(kept);
  for (int64_t half = 1; half < blocks; half *= 2) {
    const int64_t run = std::min(half, kept);
    visit({half + run - 1, 2 * half, kept});
    for_each_sorting_step(run, 2 * half, kept, visit);
  }
}

}  // namespace ipusim::selection
