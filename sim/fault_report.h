#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "isa/executable.h"
#include "sim/core/tile_core.h"
#include "support/error.h"

namespace ipusim {

/// Where and when something went wrong.
struct FaultSite {
  int tile = 0;
  int worker = TileFault::kSupervisor;
  int64_t cycle = 0;
  uint32_t pc = 0;
  std::optional<uint32_t> step;  ///< of the last mark that the tile passed
};

/// "bad address on tile 3, worker 2, at cycle 90: DETAIL", then the instruction and its place.
class SitedFault : public Fault {
 public:
  SitedFault(const Executable& executable, const FaultSite& site, std::string_view kind,
             std::string_view detail);

  const FaultSite& site() const { return site_; }

 private:
  FaultSite site_;
};

}  // namespace ipusim
