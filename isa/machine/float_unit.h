// The tile's rules for float results. They hold whether or not the host flushes denormals.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "isa/csr.h"
#include "isa/machine/prng.h"
#include "support/float_formats.h"

namespace ipusim {

template <size_t N>
using Floats = std::array<float, N>;

template <size_t N>
using Halves = std::array<uint16_t, N>;

/// The smallest magnitude that rounds to an infinite half.
inline constexpr float kHalfOverflowThreshold = 65520.0F;

/// An f32 operand as arithmetic sees it: a denormal is a zero.
inline float flushed(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>((bits & kFloatInfinity) == 0 ? bits & kFloatSign : bits);
}

template <size_t N>
Floats<N> widened(const Halves<N>& halves) {
  Floats<N> floats;
#pragma GCC unroll 8
  for (size_t lane = 0; lane < N; ++lane) floats[lane] = half_to_float(halves[lane]);
  return floats;
}

/// A conversion keeps an infinity. To f16 arithmetic it is an overflow.
enum class Infinity : uint8_t { Keep, Overflow };

/// A worker's float control, flags and random generator.
struct FloatUnit {
  uint32_t control = 0;
  uint32_t status = 0;
  Prng prng;

  /// Sets a sticky flag, and faults if its trap is enabled.
  void signal(uint32_t exception);

  /// The f32 result of an operation on `x` and `y` whose value is `exact`.
  float f32_result(double exact, float x, float y = 0) {
    const float rounded = round_to_f32(exact);
    if (std::isfinite(rounded)) [[likely]] {
      return rounded;
    }
    return special_result(exact, x, y);
  }

  /// The same for f16 operands, widened. It always rounds to nearest.
  uint16_t f16_result(float exact, float x, float y) {
    if (std::fabs(exact) < kHalfOverflowThreshold) [[likely]] {
      return float_to_half(exact);
    }
    return std::isnan(exact) ? float_to_half(special_result(exact, x, y)) : overflow(exact);
  }

  /// Narrows by the rounding and overflow modes in force.
  template <size_t N>
  Halves<N> narrow(const Floats<N>& values, Infinity infinity) {
    static_assert(N <= 4, "a step of the generator has 16 bits for each lane");
    const bool stochastic = (control & kFpStochasticRounding) != 0;
    const uint64_t random = stochastic ? prng.next() : 0;
    Halves<N> halves;
#pragma GCC unroll 4
    for (size_t lane = 0; lane < N; ++lane) {
      const float value = values[lane];
      halves[lane] = !stochastic && std::fabs(value) < kHalfOverflowThreshold
                         ? float_to_half(value)
                         : narrow(value, static_cast<uint16_t>(random >> (16 * lane)), infinity);
    }
    return halves;
  }

 private:
  float special_result(double exact, float x, float y);
  uint16_t narrow(float value, uint16_t random, Infinity infinity);
  uint16_t overflow(float value);
};

}  // namespace ipusim
