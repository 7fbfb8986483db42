#pragma once

#include <cstdint>

#include "sim/core/issue.h"
#include "sim/core/tile_state.h"

namespace ipusim {

/// Fetches, decodes and issues the worker's next instruction or bundle, in its `next_cycle`.
/// This defines what a worker does. A fault is recorded in the tile.
void step_worker(TileState& tile, Worker& worker);

/// Whether `rpt` can count that far, and its body is aligned.
inline bool can_repeat(uint32_t count, uint32_t body, const Target& target) {
  return count <= static_cast<uint32_t>(target.max_repeat) && body % kBundleBytes == 0;
}

/// Throws InstructionFault if not.
void check_repeat(uint32_t count, uint32_t body, const Target& target);

}  // namespace ipusim
