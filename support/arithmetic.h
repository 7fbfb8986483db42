#pragma once

#include <cstdint>

namespace ipusim {

/// Rounds towards minus infinity. `divisor` is positive.
constexpr int64_t floor_div(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

/// Rounds towards plus infinity. `divisor` is positive.
constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return -floor_div(-value, divisor); }

constexpr int64_t round_up(int64_t value, int64_t grain) { return ceil_div(value, grain) * grain; }

constexpr int64_t round_down(int64_t value, int64_t grain) {
  return floor_div(value, grain) * grain;
}

}  // namespace ipusim
