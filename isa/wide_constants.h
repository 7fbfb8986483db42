// `setzi` gives a register its low bits, and `orhi` the rest.
#pragma once

#include <cstdint>

namespace ipusim {

inline constexpr uint32_t kSetziBits = 20;
inline constexpr uint32_t kSetziMask = (1U << kSetziBits) - 1;

}  // namespace ipusim
