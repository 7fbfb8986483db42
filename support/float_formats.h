// The tile's f32 rounding, and IEEE binary16. The latter is in integer arithmetic, so that no host
// rounding or flush mode can change a result.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace ipusim {

inline constexpr uint16_t kHalfSign = 0x8000;
inline constexpr uint16_t kHalfMax = 0x7BFF;
inline constexpr uint16_t kHalfInfinity = 0x7C00;
inline constexpr uint16_t kHalfNan = 0x7E00;

inline constexpr uint32_t kFloatSign = 0x8000'0000;
inline constexpr uint32_t kFloatInfinity = 0x7F80'0000;
inline constexpr uint32_t kFloatNan = 0x7FC0'0000;

/// As a tile rounds an f32 result: to nearest, and a denormal to zero.
/// A double has enough bits that rounding a sum, product, quotient or root twice does no harm.
inline float round_to_f32(double value) {
  constexpr double kRoundsToSmallestNormal = 0x1p-126 - 0x1p-151;
  if (std::fabs(value) < kRoundsToSmallestNormal) return std::signbit(value) ? -0.0F : 0.0F;
  return static_cast<float>(value);
}

/// A tile's arithmetic gives one NaN.
inline float canonical(float value) {
  return std::isnan(value) ? std::bit_cast<float>(kFloatNan) : value;
}

/// Exact. A NaN keeps its sign and payload.
inline float half_to_float(uint16_t half) {
  const uint32_t sign = static_cast<uint32_t>(half & kHalfSign) << 16;
  const uint32_t magnitude = half & 0x7FFFU;
  if (magnitude < 0x400) {
    const float denormal = static_cast<float>(magnitude) * 0x1p-24F;
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(denormal));
  }
  const uint32_t rebias = magnitude >= kHalfInfinity ? 255 - 31 : 127 - 15;
  return std::bit_cast<float>(sign | ((magnitude << 13) + (rebias << 23)));
}

/// `float_to_half` without its short cut for normal results.
uint16_t any_float_to_half(float value);

/// Rounds to nearest, ties to even, and overflows to infinity. A NaN keeps its sign and the top
/// of its payload, so every half survives a trip through f32.
inline uint16_t float_to_half(float value) {
  constexpr uint32_t kRebias = (127 - 15) << 23;
  constexpr uint32_t kSmallestNormal = 1 << 23;
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rebiased = (bits & ~kFloatSign) - kRebias;
  if (rebiased < kSmallestNormal || rebiased >= uint32_t{kHalfInfinity} << 13) {
    return any_float_to_half(value);
  }
  const uint32_t rounded = (rebiased + 0xFFF + (rebiased >> 13 & 1)) >> 13;
  return static_cast<uint16_t>((bits & kFloatSign) >> 16 | rounded);
}

/// As `float_to_half`, but adds `random` / 65536 of a step to the magnitude and truncates.
uint16_t float_to_half_stochastic(float value, uint16_t random);

/// What a tile gives for a finite value that is too large for f16.
enum class HalfOverflow : uint8_t { Saturate, Nan };

constexpr uint16_t overflowed_half(bool negative, HalfOverflow mode) {
  if (mode == HalfOverflow::Nan) return kHalfNan;
  return negative ? kHalfSign | kHalfMax : kHalfMax;
}

}  // namespace ipusim
