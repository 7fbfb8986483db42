// How long the IPU-Links take. They join the chips in a ring, and words go the shorter way round.
#pragma once

#include <cstdint>
#include <vector>

#include "isa/executable.h"
#include "isa/target.h"

namespace ipusim {

struct LinkTiming {
  int64_t cycles = 0;               ///< from the global sync's release until all has arrived
  std::vector<int64_t> bytes_sent;  ///< by each chip
};

/// `transfer` must be valid for `target`.
LinkTiming time_link_transfer(const Target& target, const LinkTransfer& transfer);

}  // namespace ipusim
