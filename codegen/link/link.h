#pragma once

#include <functional>
#include <map>
#include <vector>

#include "codegen/link/fit_advice.h"
#include "codegen/program/program.h"
#include "isa/executable.h"

namespace ipusim {

/// One chip's part in a transfer over the links, by channel.
struct LinkEnds {
  struct Run {
    uint32_t tile = 0;
    uint32_t address = 0;
    uint32_t words = 0;
  };

  uint32_t replica_distance = 0;
  std::map<int, std::vector<Run>> sent;
  std::map<int, std::vector<Run>> received;
};

struct LinkedChip {
  Executable executable;  ///< as if the chip were alone
  std::vector<LinkEnds> links;
};

/// Gives variables their addresses, schedules the exchanges and writes each tile's code, which
/// numbers its host transfers from `first_transfer`. Throws OutOfMemoryError. `progress` is told
/// how far it is, from 0 to 1.
LinkedChip link_chip(const Program& program, uint32_t first_transfer = 0,
                     const std::function<void(double)>& progress = {},
                     const FitAdvice& advice = {});

}  // namespace ipusim
