#pragma once

#include <cstdint>

#include "exchange/events.h"
#include "sim/core/tile_state.h"

namespace ipusim {

/// Exchange instructions, none of which faults, that lead straight to a `sync receive`. They name
/// no register, so they always ask the same of the fabric.
struct ExchangeScript {
  uint32_t pc = 0;
  uint32_t instructions = 0;  ///< without the `sync`; 0 if the code at `pc` is no script
  int64_t cycles = 0;
};

/// Reads the code from `pc` up to `end`, and adds the events that it has if it starts in `cycle`.
ExchangeScript read_exchange_script(const TileState& tile, const CodeSegment& code, uint32_t pc,
                                    uint32_t end, int64_t cycle, ExchangeEvents& events);

}  // namespace ipusim
