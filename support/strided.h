#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ipusim {

/// One loop of a strided copy. Strides are in elements, and may be zero or negative.
struct CopyLoop {
  int64_t count = 1;
  int64_t from_stride = 0;
  int64_t to_stride = 0;

  bool operator==(const CopyLoop&) const = default;
};

/// How often the body of a nest of CopyLoops runs.
template <typename Nest>
int64_t trip_count(const Nest& loops) {
  int64_t count = 1;
  for (const CopyLoop& loop : loops) count *= loop.count;
  return count;
}

/// Runs a nest of loops, outermost first, on host memory. No loops copy one element.
void strided_copy(const std::byte* from, std::byte* to, std::span<const CopyLoop> loops,
                  int element_bytes);

}  // namespace ipusim
