#pragma once

#include <algorithm>
#include <cstdint>

#include "isa/machine/tile_memory.h"

namespace ipusim {

/// The addresses that a loop reaches through one pointer, so that all can be checked at once.
struct AddressRange {
  int64_t lowest = 0;
  int64_t highest = 0;  ///< where the last access starts

  /// One pass's range, repeated `step` bytes further on in each pass.
  AddressRange swept(int64_t step, uint32_t passes) const {
    const int64_t travel = step * (passes - 1);
    return {lowest + std::min<int64_t>(travel, 0), highest + std::max<int64_t>(travel, 0)};
  }

  /// Whether accesses of `size` bytes, whole multiples of it apart, are all allowed.
  bool is_allowed(const TileMemory& memory, int64_t size, bool stores) const {
    const int64_t base = stores ? memory.writable_base() : memory.base();
    return (lowest & (size - 1)) == 0 && lowest >= base && highest + size <= memory.end();
  }

  /// For two ranges of accesses of one size.
  bool is_apart_from(const AddressRange& other) const {
    return highest < other.lowest || other.highest < lowest;
  }
};

}  // namespace ipusim
