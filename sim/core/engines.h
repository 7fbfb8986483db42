// Each runs a tile until its supervisor stops, something faults, or nothing can issue before
// `limit`. They differ only on a program whose threads race for memory.
#pragma once

#include <cstdint>

#include "sim/core/code_cache.h"
#include "sim/core/supervisor.h"
#include "sim/core/tile_state.h"

namespace ipusim {

/// Steps the supervisor and the workers in the order of their cycles.
void run_reference_engine(TileState& tile, Supervisor& supervisor, int64_t limit);

/// Runs each worker to its end as soon as it is launched, from code that was decoded once.
void run_fast_engine(TileState& tile, Supervisor& supervisor, const CodeCache& code, int64_t limit);

}  // namespace ipusim
