#include <array>
#include <numbers>

#include "graph/elementwise_math.h"

namespace ipusim {
namespace {

using std::numbers::pi;

/// The binary digits of 1 / (2 pi), starting with the word before the point.
constexpr std::array<uint32_t, 8> kTurnsPerRadian{0,          0x28BE60DB, 0x9391054A, 0x7F09D5F4,
                                                  0x7D4D3770, 0x36D8A566, 0x4F10E410, 0x7F9458EA};

/// The 96 digits that follow the first `skipped`, which is below 160.
std::array<Expr, 3> digits_after(Expr skipped) {
  std::array<Expr, 4> words;
  for (size_t i = 0; i < words.size(); ++i) words[i] = skipped.number(kTurnsPerRadian[i]);
  for (size_t first = 1; first + words.size() <= kTurnsPerRadian.size(); ++first) {
    const Expr reached = skipped >= 32 * static_cast<double>(first);
    for (size_t i = 0; i < words.size(); ++i) {
      words[i] = where(reached, kTurnsPerRadian[first + i], words[i]);
    }
  }
  const Expr rest = 31 - skipped;
  const auto shifted = [&](size_t i) { return words[i] << skipped | words[i + 1] >> 1 >> rest; };
  return {shifted(0), shifted(1), shifted(2)};
}

/// The upper word of a 64-bit product.
Expr high_product(Expr a, Expr b) {
  const Expr a_high = a >> 16;
  const Expr a_low = a & 0xFFFF;
  const Expr b_high = b >> 16;
  const Expr b_low = b & 0xFFFF;
  const Expr first = a_low * b_high + (a_low * b_low >> 16);
  const Expr second = a_high * b_low + (first & 0xFFFF);
  return a_high * b_high + (first >> 16) + (second >> 16);
}

struct ReducedAngle {
  Expr quarters;  ///< of a turn, as u32
  Expr rest;      ///< in radians, within an eighth of a turn of 0
};

/// Payne and Hanek's method, for an angle that is not negative. Whole turns overflow out of a
/// 64-bit fraction, so only the digits that matter at this exponent are multiplied.
ReducedAngle reduce_angle(Expr angle) {
  constexpr int kExponentOfWholeMantissa = 150;
  const Expr bits = angle.bits_as(DType::U32);
  const Expr mantissa = (bits & 0x7F'FFFF) | 0x80'0000;
  const auto [top, middle, bottom] = digits_after((bits >> 23) - (kExponentOfWholeMantissa - 32));
  const Expr carried_up = high_product(mantissa, bottom);
  const Expr low = mantissa * middle + carried_up;
  // Both words are read as signed, so each rounds the one above it.
  const Expr carries = (low < carried_up).to(DType::U32) + (low >> 31);
  const Expr high = mantissa * top + high_product(mantissa, middle) + carries;
  const Expr quarters = (high + (1 << 29)) >> 30;
  const auto real = [](Expr word) { return word.to(DType::I32).to(DType::F32); };
  const Expr rest = (real(high - (quarters << 30)) + real(low) * 0x1p-32) * (pi * 0x1p-31);
  const Expr is_small = angle < pi / 4;
  // Multiplying by 0 gives NaN if the angle is not finite.
  return {where(is_small, 0, quarters), where(is_small, angle, rest + angle * 0)};
}

/// The sine, `ahead` quarters of a turn further on.
Expr sine(const ReducedAngle& angle, int ahead) {
  const Expr quarters = angle.quarters + ahead;
  const Expr r = angle.rest;
  const Expr square = r * r;
  const Expr odd =
      r + r * square * polynomial(square, {-1 / 6.0, 1 / 120.0, -1 / 5040.0, 1 / 362880.0});
  const Expr even =
      polynomial(square, {1, -1 / 2.0, 1 / 24.0, -1 / 720.0, 1 / 40320.0, -1 / 3628800.0});
  const Expr value = where((quarters & 1) == 0, odd, even);
  return where((quarters & 2) == 0, value, -value);
}

}  // namespace

Expr sin(Expr x) {
  const ReducedAngle angle = reduce_angle(abs(x));
  return with_slope(times_sign_of(sine(angle, 0), x), x, sine(angle, 1));
}

Expr cos(Expr x) {
  const ReducedAngle angle = reduce_angle(abs(x));
  return with_slope(sine(angle, 1), x, times_sign_of(sine(angle, 2), x));
}

Expr atan2(Expr y, Expr x) {
  const Expr across = abs(x);
  const Expr up = abs(y);
  const Expr is_steep = up > across;
  const Expr ratio = where(is_steep, across, up) / where(is_steep, up, across);
  // Two zeros or two infinities have no ratio.
  const Expr t = where(up == across, sign(up), ratio);
  // A minimax fit of the arc tangent from 0 to 1.
  const Expr square = t * t;
  const Expr octant =
      t + t * square *
              polynomial(square, {-0.333331527, 0.199937724, -0.142110514, 0.106659869,
                                  -0.0755217213, 0.0432113121, -0.0163675597, 0.00292059258});
  const Expr quadrant = where(is_steep, pi / 2 - octant, octant);
  const Expr half = where(times_sign_of(x.number(1), x) < 0, pi - quadrant, quadrant);
  const Expr norm = x * x + y * y;
  const Expr scale = where(norm == 0, 0, 1 / norm);
  return with_slopes(times_sign_of(half, y), y, x * scale, x, -y * scale);
}

}  // namespace ipusim
