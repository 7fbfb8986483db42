#pragma once

#include <cstddef>
#include <cstdint>

namespace ipusim {

/// Asks the host's cache for the bytes, which need not be valid memory.
inline void prefetch_bytes(const void* start, size_t bytes) {
  constexpr size_t kLine = 64;
  const auto first = reinterpret_cast<uintptr_t>(start);
  for (uintptr_t at = first & ~(kLine - 1); at < first + bytes; at += kLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(at));
  }
}

}  // namespace ipusim
