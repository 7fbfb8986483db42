// The operands of `tapack` and the `pace` instructions.
#pragma once

#include <cstdint>

#include "isa/exchange_limits.h"

namespace ipusim {

inline constexpr uint32_t kAddressMask = (1U << kAddressBits) - 1;
inline constexpr int kPacePointers = 3;
inline constexpr int kPaceWordBytes = 8;
inline constexpr int kPaceStrideBits = 10;

constexpr uint64_t pack_pointers(uint32_t p0, uint32_t p1, uint32_t p2) {
  return (p0 & kAddressMask) | uint64_t{p1 & kAddressMask} << kAddressBits |
         uint64_t{p2 & kAddressMask} << (2 * kAddressBits);
}

constexpr uint32_t packed_pointer(uint64_t packed, int index) {
  return static_cast<uint32_t>(packed >> (index * kAddressBits)) & kAddressMask;
}

/// In bytes. `selectors` has two bits for each pointer that the instruction uses, and this is
/// number `position` among them. 0 is one word; 1, 2 and 3 pick a signed field of `strides`.
constexpr int32_t pace_stride(uint32_t strides, int32_t selectors, int position) {
  const int selector = (selectors >> (2 * position)) & 3;
  if (selector == 0) return kPaceWordBytes;
  const auto at_top = static_cast<int32_t>(strides << (32 - kPaceStrideBits * selector));
  return (at_top >> (32 - kPaceStrideBits)) * kPaceWordBytes;
}

}  // namespace ipusim
