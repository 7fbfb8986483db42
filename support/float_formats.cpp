#include "support/float_formats.h"

#include <algorithm>

namespace ipusim {
namespace {

constexpr int kFractionBits = 32;
constexpr uint32_t kSmallestNormalExponent = 127 - 14;

/// A finite or infinite f32 magnitude as f16 bits with kFractionBits more below them.
uint64_t unrounded_half(uint32_t magnitude) {
  constexpr int kShift = kFractionBits - 13;
  const uint32_t exponent = magnitude >> 23;
  if (exponent >= kSmallestNormalExponent) {
    return uint64_t{magnitude - ((kSmallestNormalExponent - 1) << 23)} << kShift;
  }
  const uint64_t significand = (magnitude & 0x7F'FFFFU) | 0x80'0000U;
  return (significand << kShift) >> std::min(kSmallestNormalExponent - exponent, 63U);
}

/// `increment` maps the unrounded value to what is added to it before truncation.
template <typename Increment>
uint16_t narrow(float value, Increment increment) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = (bits & kFloatSign) >> 16;
  const uint32_t magnitude = bits & ~kFloatSign;
  if (magnitude > kFloatInfinity) {
    const uint32_t payload = (magnitude >> 13) & 0x3FFU;
    return static_cast<uint16_t>(sign | (payload != 0 ? kHalfInfinity | payload : kHalfNan));
  }
  const uint64_t unrounded = unrounded_half(magnitude);
  const uint64_t rounded = (unrounded + increment(unrounded)) >> kFractionBits;
  return static_cast<uint16_t>(sign | std::min<uint64_t>(rounded, kHalfInfinity));
}

}  // namespace

uint16_t any_float_to_half(float value) {
  return narrow(value, [](uint64_t unrounded) {
    const uint64_t is_odd = (unrounded >> kFractionBits) & 1;
    return (uint64_t{1} << (kFractionBits - 1)) - 1 + is_odd;
  });
}

uint16_t float_to_half_stochastic(float value, uint16_t random) {
  return narrow(value, [random](uint64_t) { return uint64_t{random} << (kFractionBits - 16); });
}

}  // namespace ipusim
