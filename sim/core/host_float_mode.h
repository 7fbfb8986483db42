#pragma once

#include <cfenv>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace ipusim {

/// While it lives, this thread rounds to nearest and masks float traps, whatever the program that
/// embeds us has set. On x86 it also flushes denormals, which the vector routines rely on.
class HostFloatMode {
 public:
  HostFloatMode(const HostFloatMode&) = delete;
  HostFloatMode& operator=(const HostFloatMode&) = delete;

#if defined(__x86_64__)
  HostFloatMode() { _mm_setcsr(_MM_MASK_MASK | _MM_FLUSH_ZERO_ON | kDenormalsAreZero); }
  ~HostFloatMode() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kDenormalsAreZero = 0x40;
  unsigned saved_ = _mm_getcsr();
#else
  HostFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~HostFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
#endif
};

}  // namespace ipusim
