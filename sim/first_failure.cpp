#include "sim/first_failure.h"

#include <algorithm>

#include "sim/fault_report.h"

namespace ipusim {

void FirstFailure::note_current() {
  CycleAndTile when;
  try {
    throw;
  } catch (const SitedFault& fault) {
    when = {fault.site().cycle, fault.site().tile};
  } catch (...) {
    when = {-1, 0};
  }
  if (error_ && when_ <= when) return;
  error_ = std::current_exception();
  when_ = when;
  stops_at_ = sc_core::sc_time_stamp();
  if (when.first >= 0) {
    // All that shares the time of the fault's cycle must have had its turn.
    const sc_core::sc_time next_tick = clock_.time_of(when.first) + sc_core::sc_time::from_value(1);
    stops_at_ = std::max({stops_at_, next_tick, clock_.time_of(when.first + 1)});
  }
  happened_.notify(stops_at_ - sc_core::sc_time_stamp());
}

void FirstFailure::rethrow_if_happened() const {
  if (has_happened()) std::rethrow_exception(error_);
}

void FirstFailure::forget() {
  happened_.cancel();
  error_ = nullptr;
}

}  // namespace ipusim
