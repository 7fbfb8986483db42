#pragma once

#include <cstdint>

#include "sim/check/checker.h"
#include "sim/fault_report.h"

namespace ipusim::check {

/// One thread's load or store.
struct Touch {
  int64_t cycle = -1;
  uint32_t pc = 0;
  int16_t worker = 0;
  bool is_store = false;
};

/// What an instruction did that may be a mistake.
struct Suspicion {
  CheckKind kind = CheckKind::Unwritten;
  FaultSite site;
  uint32_t position = 0;  ///< the supervisor's, which tells the live variables
  uint32_t address = 0;
  uint32_t bytes = 0;
  bool is_store = false;
  Touch rival;  ///< in a race
};

}  // namespace ipusim::check
