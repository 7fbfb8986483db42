#include "sim/core/vector_level.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "support/error.h"

namespace ipusim {

VectorLevel host_vector_level() {
#if defined(__x86_64__)
  // Every processor with these two also has F16C.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return __builtin_cpu_supports("avx512f") ? VectorLevel::Avx512 : VectorLevel::Avx2;
  }
#endif
  return VectorLevel::Portable;
}

VectorLevel default_vector_level() {
  constexpr std::array<std::string_view, 3> kNames = {"portable", "avx2", "avx512"};
  const VectorLevel highest = host_vector_level();
  const char* setting = std::getenv("IPUSIM_VECTOR_LEVEL");
  if (setting == nullptr || *setting == '\0') return highest;

  const auto* name = std::ranges::find(kNames, setting);
  if (name == kNames.end()) {
    fail("IPUSIM_VECTOR_LEVEL is '{}', but must be portable, avx2 or avx512", setting);
  }
  const auto level = static_cast<VectorLevel>(name - kNames.begin());
  if (level > highest) {
    fail("IPUSIM_VECTOR_LEVEL is '{}', but this processor goes no further than {}", setting,
         kNames[static_cast<size_t>(highest)]);
  }
  return level;
}

}  // namespace ipusim
