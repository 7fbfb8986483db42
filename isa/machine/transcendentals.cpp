#include "isa/machine/transcendentals.h"

#include <algorithm>
#include <bit>
#include <boost/multiprecision/cpp_bin_float.hpp>
#include <cmath>
#include <cstdint>

namespace ipusim {
namespace {

using Quad = boost::multiprecision::cpp_bin_float_quad;
using std::exp;
using std::log;
using std::sqrt;
using std::tanh;

/// Whether an error far beyond any library's could move `value` across a tie between two floats.
bool is_near_tie(double value) {
  constexpr uint64_t kTie = uint64_t{1} << 28;
  constexpr uint64_t kMarginUlps = 32;
  const uint64_t dropped = std::bit_cast<uint64_t>(value) % (2 * kTie);
  return dropped >= kTie - kMarginUlps && dropped <= kTie + kMarginUlps;
}

/// An inexact value gets an odd last bit, so it cannot be taken for a tie.
double round_to_odd(const Quad& value) {
  const auto nearest = value.convert_to<double>();
  if (value == nearest || std::bit_cast<uint64_t>(nearest) % 2 == 1) return nearest;
  return std::nextafter(nearest, value > nearest ? HUGE_VAL : -HUGE_VAL);
}

template <typename Function>
double accurately(double x, Function function) {
  const double estimate = function(x);
  return is_near_tie(estimate) ? round_to_odd(function(Quad(x))) : estimate;
}

}  // namespace

double accurate_exp(double x) {
  // Far past the largest f32, but finite, so that it counts as an overflow.
  constexpr double kOverflowing = 100;
  if (std::isfinite(x)) x = std::min(x, kOverflowing);
  return accurately(x, [](const auto& v) { return exp(v); });
}

double accurate_ln(double x) {
  return accurately(x, [](const auto& v) { return log(v); });
}

double accurate_tanh(double x) {
  return accurately(x, [](const auto& v) { return tanh(v); });
}

double accurate_sigmoid(double x) {
  return accurately(x, [](const auto& v) { return 1 / (1 + exp(-v)); });
}

double accurate_inverse_sqrt(double x) {
  return accurately(x, [](const auto& v) { return 1 / sqrt(v); });
}

}  // namespace ipusim
