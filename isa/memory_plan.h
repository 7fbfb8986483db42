// What the compiler knows of a chip's memory, for people. The simulator reads none of it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "support/error.h"

namespace ipusim {

/// The variables of one name on one tile that are live in the same steps, both ends included.
struct LiveBytes {
  uint32_t name = 0;  ///< in MemoryPlan::names
  int64_t bytes = 0;
  uint32_t first_step = 0;
  uint32_t last_step = 0;

  bool operator==(const LiveBytes&) const = default;
};

struct TileMemoryUse {
  int64_t variable_bytes = 0;  ///< at its peak
  int64_t gap_bytes = 0;       ///< that the allocator could not fill
  int64_t code_bytes = 0;
  int64_t state_bytes = 0;
  uint32_t peak_step = 0;
  std::vector<LiveBytes> largest;  ///< a few of those that are live at its peak

  int64_t used_bytes() const { return variable_bytes + code_bytes + state_bytes; }
  int64_t needed_bytes() const { return used_bytes() + gap_bytes; }
  bool operator==(const TileMemoryUse&) const = default;
};

/// The variables that are live in one step of the program.
struct StepMemoryUse {
  std::string name;
  int64_t chip_bytes = 0;
  int64_t most_tile_bytes = 0;

  bool operator==(const StepMemoryUse&) const = default;
};

struct MemoryPlan {
  std::vector<std::string> names;
  std::vector<StepMemoryUse> steps;  ///< as the program is written: a loop's body comes once
  std::vector<TileMemoryUse> tiles;
  uint32_t fullest_tile = 0;
  std::vector<LiveBytes> fullest_tile_variables;

  bool operator==(const MemoryPlan&) const = default;
};

/// The linker's OutOfMemoryError, with the plans of the chips up to the one that is too full.
class PlanDoesNotFit : public OutOfMemoryError {
 public:
  PlanDoesNotFit(const std::string& message, std::vector<MemoryPlan> plans)
      : OutOfMemoryError(message),
        plans_(std::make_shared<const std::vector<MemoryPlan>>(std::move(plans))) {}

  const std::vector<MemoryPlan>& plans() const { return *plans_; }

 private:
  std::shared_ptr<const std::vector<MemoryPlan>> plans_;  ///< copying an exception must not throw
};

}  // namespace ipusim
