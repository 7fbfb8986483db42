#pragma once

#include <algorithm>
#include <cstdint>

#include "exchange/systemc.h"

namespace ipusim {

/// Converts between the cycles of a run and SystemC's time. It has no edges to wake anyone.
class CycleClock {
 public:
  explicit CycleClock(double clock_hz)
      : period_(std::max<uint64_t>(sc_core::sc_time(1 / clock_hz, sc_core::SC_SEC).value(), 1)) {}

  /// Makes cycle 0 begin after `delay`.
  void restart(const sc_core::sc_time& delay) {
    origin_ = (sc_core::sc_time_stamp() + delay).value();
  }

  /// The first cycle that has not yet begun, or begins now.
  int64_t now() const {
    return static_cast<int64_t>((sc_core::sc_time_stamp().value() - origin_ + period_ - 1) /
                                period_);
  }

  sc_core::sc_time duration(int64_t cycles) const {
    return sc_core::sc_time::from_value(static_cast<uint64_t>(cycles) * period_);
  }

  /// Zero if `cycle` has begun already.
  sc_core::sc_time time_until(int64_t cycle) const {
    const sc_core::sc_time then = sc_core::sc_time::from_value(origin_) + duration(cycle);
    return std::max(then, sc_core::sc_time_stamp()) - sc_core::sc_time_stamp();
  }

 private:
  uint64_t period_;
  uint64_t origin_ = 0;
};

}  // namespace ipusim
