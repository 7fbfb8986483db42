#include "graph/elementwise_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "support/error.h"

namespace ipusim {
namespace {

using enum ElementwiseOp;
using enum ElementwiseRule::Trait;

template <typename Operator, typename Number>
Number binary(const Number* x) {
  return Operator()(x[0], x[1]);
}

template <typename Operator>
constexpr ElementwiseRule plain(std::string_view name, int traits) {
  return {name, 2, traits, binary<Operator, double>, binary<Operator, WideInt>};
}

template <typename Operator>
constexpr ElementwiseRule bitwise(std::string_view name) {
  return {name, 2, kIntegers | kBools, nullptr, binary<Operator, WideInt>};
}

constexpr ElementwiseRule function(std::string_view name, double (*fold)(const double*) = nullptr) {
  return {name, 1, kFloats | kNoF16, fold};
}

double float_max(const double* x) {
  if (std::isnan(x[0]) || std::isnan(x[1])) return NAN;
  if (x[0] == x[1]) return std::signbit(x[0]) ? x[1] : x[0];
  return std::max(x[0], x[1]);
}

double float_min(const double* x) { return -float_max(std::array{-x[0], -x[1]}.data()); }

WideInt wrapping_product(const WideInt* x) {
  const uint64_t low_bits = static_cast<uint64_t>(x[0]) * static_cast<uint64_t>(x[1]);
  return low_bits;
}

WideInt quotient(const WideInt* x) { return x[1] == 0 ? 0 : x[0] / x[1]; }

using Row = std::pair<ElementwiseOp, ElementwiseRule>;

constexpr std::array kRules{
    Row{Cast, {"cast", 1, kAnything}},
    Row{BitCast, {"bit_cast", 1, kNumbers}},
    Row{Add, plain<std::plus<>>("add", kNumbers | kOverflows)},
    Row{Sub, plain<std::minus<>>("sub", kNumbers | kOverflows)},
    Row{Mul, {"mul", 2, kNumbers | kOverflows, binary<std::multiplies<>>, wrapping_product}},
    Row{Div, {"div", 2, kNumbers | kOverflows | kNoF16, binary<std::divides<>>, quotient}},
    Row{Max,
        {"max", 2, kNumbers, float_max, [](const WideInt* x) { return std::max(x[0], x[1]); }}},
    Row{Min,
        {"min", 2, kNumbers, float_min, [](const WideInt* x) { return std::min(x[0], x[1]); }}},
    Row{Neg, {"neg", 1, kNumbers | kOverflows, nullptr, [](const WideInt* x) { return -x[0]; }}},
    Row{Abs,
        {"abs", 1, kNumbers | kOverflows, nullptr,
         [](const WideInt* x) { return std::max(x[0], -x[0]); }}},
    Row{Sqrt, function("sqrt", [](const double* x) { return std::sqrt(x[0]); })},
    Row{Rsqrt, function("rsqrt")},
    Row{Reciprocal, function("reciprocal", [](const double* x) { return 1 / x[0]; })},
    Row{Exp, function("exp")},
    Row{Log, function("log")},
    Row{Tanh, function("tanh")},
    Row{Sigmoid, function("sigmoid")},
    Row{Floor, function("floor", [](const double* x) { return std::floor(x[0]); })},
    Row{Ceil, function("ceil", [](const double* x) { return std::ceil(x[0]); })},
    Row{Round, function("round", [](const double* x) { return std::nearbyint(x[0]); })},
    Row{Equal, plain<std::equal_to<>>("equal", kAnything | kCompares)},
    Row{NotEqual, plain<std::not_equal_to<>>("not_equal", kAnything | kCompares)},
    Row{Less, plain<std::less<>>("less", kAnything | kCompares)},
    Row{LessEqual, plain<std::less_equal<>>("less_equal", kAnything | kCompares)},
    Row{Where, {"where", 3, kAnything}},
    Row{BitAnd, bitwise<std::bit_and<>>("bit_and")},
    Row{BitOr, bitwise<std::bit_or<>>("bit_or")},
    Row{BitXor, bitwise<std::bit_xor<>>("bit_xor")},
    Row{ShiftLeft,
        {"shift_left", 2, kIntegers | kOverflows, nullptr,
         [](const WideInt* x) { return x[0] << (x[1] & 31); }}},
    Row{ShiftRight,
        {"shift_right", 2, kIntegers, nullptr,
         [](const WideInt* x) { return x[0] >> (x[1] & 31); }}},
    Row{Surrogate, {"surrogate", 2, kFloats}},
};

}  // namespace

const ElementwiseRule& elementwise_rule(ElementwiseOp op) {
  const auto* row = std::ranges::find(kRules, op, &Row::first);
  ensure(row != kRules.end(), "every elementwise op has a rule");
  return row->second;
}

}  // namespace ipusim
