#pragma once

#include <cstdint>

#include "sim/core/tile_state.h"

namespace ipusim {

/// Fetches, decodes and issues the worker's next instruction or bundle, in its `next_cycle`.
/// This defines what a worker does. A fault is recorded in the tile.
void step_worker(TileState& tile, Worker& worker);

/// Throws InstructionFault if `rpt` cannot count that far, or its body is not aligned.
void check_repeat(uint32_t count, uint32_t body, const Target& target);

}  // namespace ipusim
