#pragma once

#include <cstdint>
#include <vector>

#include "codegen/program/program.h"

namespace ipusim {

/// The steps in which a variable holds something, both ends included.
struct LiveRange {
  int32_t first = INT32_MAX;
  int32_t last = -1;

  bool is_empty() const { return first > last; }
  bool contains(int32_t step) const { return first <= step && step <= last; }
};

/// One for each variable. That of a temporary which no step mentions is empty.
std::vector<LiveRange> live_ranges(const Program& program);

}  // namespace ipusim
