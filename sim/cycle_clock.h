#pragma once

#include <cstdint>

#include "exchange/systemc.h"

namespace ipusim {

/// Converts between the cycles of a run and SystemC's time. It has no edges to wake anyone.
/// Each cycle's time is rounded up to the kernel's resolution by itself, so no error builds up.
/// At a coarse resolution cycles share a time, which therefore cannot tell them apart.
class CycleClock {
 public:
  explicit CycleClock(double clock_hz);

  /// Makes cycle 0 begin after `delay`. Until then the platform may still set the resolution.
  void restart(const sc_core::sc_time& delay);

  sc_core::sc_time time_of(int64_t cycle) const;

  /// Zero if `cycle` has begun already.
  sc_core::sc_time time_until(int64_t cycle) const;

  /// The first cycle that begins after `delay` or later.
  int64_t first_cycle_after(const sc_core::sc_time& delay) const;

 private:
  const uint64_t hertz_;
  uint64_t ticks_per_second_ = 1;
  uint64_t origin_ = 0;
};

}  // namespace ipusim
