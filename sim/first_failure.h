#pragma once

#include <cstdint>
#include <exception>
#include <utility>

#include "exchange/systemc.h"
#include "sim/cycle_clock.h"

namespace ipusim {

/// What stops a run. Chips run ahead of simulated time, so a fault stops the others only when
/// its cycle has come: one of them may yet have an earlier one.
class FirstFailure {
 public:
  /// `clock` must outlive it.
  explicit FirstFailure(const CycleClock& clock) : clock_(clock) {}

  /// Notes the exception that is being handled. One that is no fault stops the run at once.
  void note_current();

  bool has_happened() const { return error_ && stops_at_ <= sc_core::sc_time_stamp(); }
  const sc_core::sc_event& happened() const { return happened_; }

  void rethrow_if_happened() const;
  void forget();

 private:
  using CycleAndTile = std::pair<int64_t, int>;

  const CycleClock& clock_;
  std::exception_ptr error_;
  CycleAndTile when_;
  sc_core::sc_time stops_at_;
  sc_core::sc_event happened_;
};

}  // namespace ipusim
