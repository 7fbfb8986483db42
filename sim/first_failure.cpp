#include "sim/first_failure.h"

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
  happened_.notify(clock_.time_until(when.first + 1));
}

std::exception_ptr FirstFailure::take() {
  happened_.cancel();
  return std::exchange(error_, nullptr);
}

}  // namespace ipusim
