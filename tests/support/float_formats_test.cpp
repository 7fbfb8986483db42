#include "support/float_formats.h"

#include <cmath>
#include <limits>

#include "tests/catch.h"

namespace ipusim {
namespace {

/// From the definition of the format. The exponent 31 gives the steps beyond the largest half.
float magnitude_of(uint32_t half) {
  const int exponent = static_cast<int>(half >> 10 & 31);
  const auto fraction = static_cast<float>(half & 1023);
  return exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
}

TEST_CASE("Every half widens exactly, and narrows back to the same bits") {
  for (uint32_t half = 0; half <= 0xFFFF; ++half) {
    const float wide = half_to_float(half);
    const uint32_t magnitude = half & 0x7FFF;
    const bool right = magnitude < kHalfInfinity    ? std::fabs(wide) == magnitude_of(half)
                       : magnitude == kHalfInfinity ? std::isinf(wide)
                                                    : std::isnan(wide);
    if (!right || std::signbit(wide) != (half >= kHalfSign) || float_to_half(wide) != half) {
      FAIL("half " << half);
    }
  }
  CHECK(half_to_float(kHalfMax) == 65504);
}

TEST_CASE("Narrowing rounds to nearest, ties to even, around every tie") {
  for (uint32_t below = 0; below < kHalfInfinity; ++below) {
    const float tie = (magnitude_of(below) + magnitude_of(below + 1)) / 2;
    const bool right = float_to_half(std::nextafter(tie, 0.0F)) == below &&
                       float_to_half(tie) == below + below % 2 &&
                       float_to_half(-tie) == (kHalfSign | (below + below % 2)) &&
                       float_to_half(std::nextafter(tie, 1e9F)) == below + 1;
    if (!right) FAIL("above half " << below);
  }
  CHECK(float_to_half(std::numeric_limits<float>::max()) == kHalfInfinity);
  CHECK(float_to_half(-std::numeric_limits<float>::denorm_min()) == kHalfSign);
  CHECK(float_to_half(std::bit_cast<float>(kFloatInfinity + 1)) == kHalfNan);
}

TEST_CASE("Stochastic rounding goes up as often as the value is far up its step") {
  for (const uint32_t below : {0x0000, 0x0001, 0x03FF, 0x3C00, 0x7BFF}) {
    for (const int eighths : {0, 1, 4, 7}) {
      const float step = magnitude_of(below + 1) - magnitude_of(below);
      const float value = magnitude_of(below) + step * static_cast<float>(eighths) / 8;
      int ups = 0;
      for (uint32_t random = 0; random <= 0xFFFF; ++random) {
        ups += float_to_half_stochastic(-value, random) - static_cast<int>(kHalfSign | below);
      }
      CHECK(ups == eighths * 0x2000);
    }
  }
}

}  // namespace
}  // namespace ipusim
