// Data fills a tile from the top down, so that code, whose size depends on the addresses, can
// fill it from the bottom up.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/link/liveness.h"
#include "codegen/program/program.h"

namespace ipusim {

struct TileAllocation {
  std::vector<VariableId> variables;  ///< those that are ever live
  int64_t lowest = 0;                 ///< may lie below the memory, if they do not fit
  int64_t lowest_interleaved = 0;     ///< of those that must be interleaved
  int64_t peak_bytes = 0;
  int32_t peak_step = 0;
};

struct Allocation {
  std::vector<LiveRange> ranges;   ///< for each variable
  std::vector<int64_t> addresses;  ///< for each variable
  std::vector<TileAllocation> tiles;

  uint32_t resolve(VariableId variable, int64_t offset) const {
    return static_cast<uint32_t>(offset + (variable == kNoVariable ? 0 : addresses[variable]));
  }
};

Allocation allocate_memory(const Program& program);

}  // namespace ipusim
