#pragma once

#include <cstdint>
#include <vector>

#include "codegen/link/allocation.h"
#include "codegen/program/program.h"
#include "exchange/scheduler.h"

namespace ipusim {

/// In Executable::steps: the supervisor's way from a barrier to its next compute set or barrier.
inline constexpr uint32_t kControlLabel = 0;

/// What all tiles need to know about one step of the program.
struct LinkedStep {
  uint32_t label = 0;     ///< in Executable::steps
  uint32_t transfer = 0;  ///< in Executable::host_transfers or link_transfers
  ExchangeSchedule schedule;
  std::vector<bool> reached;  ///< the tiles of a host copy or a link
};

struct ScheduledVertex {
  uint32_t step = 0;
  const Vertex* vertex = nullptr;
};

/// All that one tile holds besides its variables. Codelets come first in memory, then the
/// supervisor's program. Vertex state lies just below the variables.
struct TileCode {
  struct PlacedCodelet {
    const Codelet* codelet = nullptr;
    uint32_t address = 0;
  };

  std::vector<PlacedCodelet> codelets;
  uint32_t entry = 0;
  std::vector<uint32_t> supervisor;
  std::vector<StepMark> marks;
  uint32_t state_address = 0;
  std::vector<uint32_t> state;
  std::vector<std::byte> symbols;  ///< packed; their names are Program::labels

  uint32_t end() const { return entry + static_cast<uint32_t>(supervisor.size() * 4); }
};

/// The bytes of vertex state and loop counters. `vertices` are one tile's, in order.
int64_t state_bytes(const Program& program, const std::vector<ScheduledVertex>& vertices);

TileCode write_tile_code(const Program& program, const Allocation& allocation,
                         const std::vector<LinkedStep>& steps, int32_t tile,
                         const std::vector<ScheduledVertex>& vertices);

}  // namespace ipusim
