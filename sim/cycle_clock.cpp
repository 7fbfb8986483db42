#include "sim/cycle_clock.h"

#include <algorithm>
#include <cmath>

namespace ipusim {

using sc_core::sc_time;
using sc_core::sc_time_stamp;

CycleClock::CycleClock(double clock_hz) : hertz_(std::llround(clock_hz)) {}

void CycleClock::restart(const sc_time& delay) {
  ticks_per_second_ = std::max<uint64_t>(sc_time(1, sc_core::SC_SEC).value(), 1);
  origin_ = (sc_time_stamp() + delay).value();
}

sc_time CycleClock::time_of(int64_t cycle) const {
  const __uint128_t scaled = static_cast<__uint128_t>(cycle) * ticks_per_second_;
  return sc_time::from_value(origin_ + static_cast<uint64_t>((scaled + hertz_ - 1) / hertz_));
}

sc_time CycleClock::time_until(int64_t cycle) const {
  return std::max(time_of(cycle), sc_time_stamp()) - sc_time_stamp();
}

int64_t CycleClock::first_cycle_after(const sc_time& delay) const {
  const uint64_t then = (sc_time_stamp() + delay).value();
  if (then <= origin_) return 0;
  const __uint128_t ticks_before = then - origin_ - 1;
  return static_cast<int64_t>(ticks_before * hertz_ / ticks_per_second_) + 1;
}

}  // namespace ipusim
