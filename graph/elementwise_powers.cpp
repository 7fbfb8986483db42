// Powers and remainders.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/elementwise_math.h"
#include "graph/fold/fold.h"
#include "graph/shapes.h"

namespace ipusim {
namespace {

/// Each multiplication costs half an ulp.
constexpr double kMostFactors = 8;

/// The number that `x` holds throughout, if that is known when compiling.
std::optional<double> known_scalar(Expr x) {
  if (element_count(x.shape()) != 1) return {};
  const std::optional<HostTensor> value = evaluate(x.builder->graph(), x.to(DType::F32).id);
  return value ? std::optional<double>(value->as<float>()[0]) : std::nullopt;
}

Expr multiplied_out(Expr x, int exponent) {
  if (exponent < 0) return multiplied_out(1 / x, -exponent);
  if (exponent <= 1) return exponent == 1 ? x : x.with(x.builder->full_like(x.id, 1));
  const Expr root = multiplied_out(x, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * x;
}

/// A negative exponent gives the reciprocal, rounded towards zero.
Expr integer_power(Expr x, Expr y) {
  Expr result = where(y < 0, (abs(x) == 1).to(x.dtype()), 1);
  const int bits = std::min(8 * size_of(y.dtype()), 32);
  for (int bit = 0; bit < bits; ++bit) {
    result = where((y >> bit & 1) == 0, result, result * x);
    x = x * x;
  }
  return result;
}

/// Rounds to 12 bits, so that the product of two such numbers is exact.
Expr head_of(Expr x) {
  const Expr scaled = x * 4097;
  return scaled - (scaled - x);
}

struct Split {
  Expr head;
  Expr tail;
};

/// The logarithm of a positive, finite x to about 30 bits, given the `rounded` one.
Split precise_log(Expr x, Expr rounded) {
  constexpr double kLn2Head = 0x1.62Ep-1;
  const Expr twos = round(rounded * std::numbers::log2e);
  const Expr m = (x.bits_as(DType::I32) - (twos.to(DType::I32) << 23)).bits_as(DType::F32);
  // What `guess` lacks is -log(1 - t), where t = (m - exp(guess)) / m.
  const Expr guess = head_of(log(m));
  const Expr square = guess * guess;
  const Expr series =
      polynomial(guess, {1 / 6.0, 1 / 24.0, 1 / 120.0, 1 / 720.0, 1 / 5040.0, 1 / 40320.0});
  const Expr t = (m - 1 - guess - square * 0.5 - square * guess * series) / m;
  const Expr small_parts = t + t * t * 0.5 + twos * (std::numbers::ln2 - kLn2Head);
  const Expr head = head_of(rounded);
  return {head, twos * kLn2Head - head + guess + small_parts};
}

/// For an x that is not negative. The exponential magnifies any error in its argument, so that is
/// worked out in two parts.
Expr positive_power(Expr x, Expr y) {
  constexpr double kBeyondRange = 100;
  const Expr logarithm = log(x);
  const Expr rough = y * logarithm;
  const auto [head, tail] = precise_log(x, logarithm);
  const Expr y_head = head_of(y);
  const Expr large = y_head * head;
  const Expr small = (y - y_head) * head + y * tail;
  const Expr total = large + small;
  const Expr precise = exp(total) * (large - total + small + 1);
  return where(x == 1, 1, where(abs(rough) < kBeyondRange, precise, exp(rough)));
}

Expr real_power(Expr x, Expr y) {
  const Expr magnitude = positive_power(abs(x), y);
  const Expr for_whole_y = where(floor(y * 0.5) * 2 == y, magnitude, times_sign_of(magnitude, x));
  const Expr otherwise = where(where(x == -kInfinity, 0, x) < 0, kNan, magnitude);
  return where(y == 0, 1, where(floor(y) == y, for_whole_y, otherwise));
}

/// The exponents that models mostly use need only a few instructions.
std::optional<Expr> simple_power(Expr x, double y) {
  if (is_float(x.dtype()) && std::fabs(y) == 0.5) {
    const Expr positive = where(x == -kInfinity, kInfinity, x + 0);
    return y > 0 ? sqrt(positive) : rsqrt(positive);
  }
  const double lowest = is_float(x.dtype()) ? -kMostFactors / 2 : 0;
  if (y != std::floor(y) || y < lowest || y > kMostFactors) return {};
  return multiplied_out(x, static_cast<int>(y));
}

Expr integer_remainder(Expr x, Expr y) { return x - x / y * y; }

/// Something smaller than m that is congruent to a * b, for i32 of about 24 bits. Floats estimate
/// the quotient, and what remains fits a word although the products wrap.
Expr modular_product(Expr a, Expr b, Expr m) {
  const Expr quotient = a.to(DType::F32) * b.to(DType::F32) / m.to(DType::F32);
  return integer_remainder(a * b - quotient.to(DType::I32) * m, m);
}

/// For finite x >= y > 0. It is x's mantissa times a power of two, modulo y's mantissa.
Expr positive_remainder(Expr x, Expr y) {
  const Expr x_bits = x.bits_as(DType::I32);
  const Expr y_bits = y.bits_as(DType::I32);
  const auto mantissa = [](Expr bits) { return (bits & 0x7F'FFFF) | 0x80'0000; };
  const Expr m = mantissa(y_bits);
  const Expr twos = (x_bits >> 23) - (y_bits >> 23);
  Expr power = 1 << (twos >> 4);
  for (int bit = 3; bit >= 0; --bit) power = modular_product(power, power << (twos >> bit & 1), m);
  const Expr rest = modular_product(power, mantissa(x_bits), m);
  const Expr unit = (y_bits & 0x7F80'0000).bits_as(DType::F32);
  return where(rest < 0, rest + m, rest).to(DType::F32) * 0x1p-23 * unit;
}

}  // namespace

Expr pow(Expr x, Expr y) {
  if (const std::optional<double> exponent = known_scalar(y)) {
    if (const std::optional<Expr> power = simple_power(x, *exponent)) {
      return x.with(x.builder->broadcast(power->id, broadcast_shapes(x.shape(), y.shape())));
    }
  }
  if (!is_float(x.dtype()) && !is_float(y.dtype())) return integer_power(x, y);
  y = y.to(DType::F32);
  if (!is_float(x.dtype())) {
    // Truncating would turn an error of one ulp into an error of 1.
    const Expr whole = y.to(DType::I32);
    return where(whole.to(DType::F32) == y, integer_power(x, whole),
                 real_power(x.to(DType::F32), y).to(x.dtype()));
  }
  const Expr power = real_power(x, y);
  const Expr by_x = where(y == 0, 0, y * real_power(x, y - 1));
  const Expr by_y = where((x == 0) & (y >= 0), 0, power * log(x));
  return with_slopes(power, x, by_x, y, by_y);
}

Expr fmod(Expr x, Expr y) {
  if (!is_float(x.dtype())) return where(y == 0, 0, integer_remainder(x, y));
  const Expr rest = where(abs(x) < abs(y), x, times_sign_of(positive_remainder(abs(x), abs(y)), x));
  const Expr value = where((abs(x) < kInfinity) & (abs(y) > 0), rest, kNan);
  return with_slopes(value, x, x.number(1), y, round((value - x) / y));
}

Expr remainder(Expr x, Expr y) {
  const Expr rest = fmod(x, y);
  return where((rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest);
}

}  // namespace ipusim
