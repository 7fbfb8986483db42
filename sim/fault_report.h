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
  bool in_aux_half = false;      ///< if there is a bundle at `pc`
};

/// "worker 2" or "supervisor"
std::string describe_thread(int worker);

/// "'conv/amp' of Conv 'conv'"
std::string describe_step(const Executable& executable, uint32_t step);

/// "bad address on tile 3, worker 2, at cycle 90: DETAIL", then the instruction and its place.
std::string describe_site(const Executable& executable, const FaultSite& site,
                          std::string_view kind, std::string_view detail);

class SitedFault : public Fault {
 public:
  SitedFault(const Executable& executable, const FaultSite& site, std::string_view kind,
             std::string_view detail)
      : Fault(describe_site(executable, site, kind, detail)), site_(site) {}

  const FaultSite& site() const { return site_; }

 private:
  FaultSite site_;
};

}  // namespace ipusim
