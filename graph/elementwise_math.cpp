#include "graph/elementwise_math.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <numbers>

#include "graph/shapes.h"

namespace ipusim {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

/// A minimax fit of atanh(erf(x)), so that the tile's tanh does most of the work. It grows without
/// bound, and so needs no clamp.
Expr atanh_of_erf(Expr x) {
  return x * polynomial(x * x, {1.12837927, 0.102769056, -1.91830637e-4, -6.197848e-4,
                                8.76373799e-5, -5.66848409e-6, 1.41852703e-7});
}

/// What to subtract before taking exponentials, so that none overflows. No result depends on it.
Expr peak(Expr x, const std::vector<int>& axes) {
  return reduce(prim::ReduceOp::Max, x.detached(), axes, true);
}

/// The operands of the node that makes `x`, if it applies `op`.
const std::vector<ValueId>* operands_of(ElementwiseOp op, const Graph& graph, ValueId x) {
  const Node& node = graph.producer(x);
  const auto* elementwise = std::get_if<prim::Elementwise>(&node.primitive);
  return elementwise != nullptr && elementwise->op == op ? &node.inputs : nullptr;
}

}  // namespace

Expr polynomial(Expr x, std::initializer_list<double> coefficients) {
  auto coefficient = std::rbegin(coefficients);
  Expr total = x.number(*coefficient);
  while (++coefficient != std::rend(coefficients)) total = total * x + *coefficient;
  return total;
}

Expr with_slope(Expr value, Expr x, Expr slope) {
  return with_gradient_of(value, x * slope.detached());
}

Expr with_slopes(Expr value, Expr x, Expr by_x, Expr y, Expr by_y) {
  return with_gradient_of(value, x * by_x.detached() + y * by_y.detached());
}

Expr times_sign_of(Expr magnitude, Expr source) {
  // The reciprocal tells the zeros apart.
  return where(source + apply(ElementwiseOp::Reciprocal, source) < 0, -magnitude, magnitude);
}

Expr sign(Expr x) {
  const Expr positive = where(x > 0, 1, x.detached());
  return device_type(x.dtype()) == DType::U32 ? positive : where(x < 0, -1, positive);
}

Expr expm1(Expr x) {
  const Expr power = exp(x);
  return with_slope(tanh(x * 0.5) * (power + 1), x, power);
}

Expr log1p(Expr x) {
  // The ratio undoes the rounding of the sum.
  const Expr total = x + 1;
  const Expr added = total - 1;
  const Expr corrected = log(total) * where(added == x, 1, x / added);
  return with_slope(where(added == 0, x, corrected), x, 1 / total);
}

Expr softplus(Expr x) { return with_slope(max(x, 0) + log1p(exp(-abs(x))), x, sigmoid(x)); }

Expr erf(Expr x) { return with_slope(tanh(atanh_of_erf(x)), x, exp(-(x * x)) * (2 * inv_sqrtpi)); }

Expr gelu_erf(Expr x) {
  const Expr share = sigmoid(atanh_of_erf(x * (1 / sqrt2)) * 2);
  return with_slope(x * share, x, share + x * exp(x * x * -0.5) * (inv_sqrtpi / sqrt2));
}

Expr gelu_tanh(Expr x) {
  // (1 + tanh(z)) / 2 is sigmoid(2 z), which has no cancellation.
  constexpr double kLinear = 2 * sqrt2 * inv_sqrtpi;
  constexpr double kCubic = kLinear * 0.044715;
  const Expr share = sigmoid(x * polynomial(x * x, {kLinear, kCubic}));
  const Expr growth = share * (1 - share) * x * polynomial(x * x, {kLinear, 3 * kCubic});
  return with_slope(x * share, x, share + growth);
}

// Long division, by digits so short that a column's sum and the carried remainder fit in a word.
Expr integer_mean(Expr x, const std::vector<int>& axes) {
  const int64_t elements = element_count(pick_axes(x.shape(), axes));
  const auto count = static_cast<double>(elements);
  const int bits = std::min(32, 8 * size_of(x.dtype()));
  const int width = std::max(1, 30 - static_cast<int>(std::bit_width<uint64_t>(elements)));
  if (bits < 32) x = x.to(device_type(x.dtype()));
  if (bits <= width || elements <= 1) return sum(x, axes, true) / count;

  const int base = 1 << width;
  int shift = (bits - 1) / width * width;
  Expr column = sum(x >> shift, axes, true);
  Expr mean = column / count;
  Expr rest = column - mean * count;
  for (shift -= width; shift >= 0; shift -= width) {
    column = rest * base + sum((x >> shift) & (base - 1), axes, true);
    const Expr digit = column / count;
    mean = mean * base + digit;
    rest = column - digit * count;
  }
  // The whole is mean + rest / count. Where their signs differ, that is nearer to zero.
  const auto one_if = [&](Expr condition) { return condition.to(x.dtype()); };
  return mean + one_if((mean < 0) & (rest > 0)) - one_if((mean > 0) & (rest < 0));
}

Expr softmax(Expr x, const std::vector<int>& axes) {
  const Expr shifted = x - peak(x, axes);
  const Expr powers = exp(shifted);
  const Expr total = sum(powers, axes, true);
  return with_gradient_of(powers * (1 / total), exp(shifted - log(total)));
}

Expr log_softmax(Expr x, const std::vector<int>& axes) {
  const Expr shifted = x - peak(x, axes);
  // The peak's own 1 stays out of the sum, where it would swamp a small probability of the others.
  const Expr at_peak = (shifted == 0).to(x.dtype());
  const Expr others = sum(exp(shifted) - at_peak, axes, true) + (sum(at_peak, axes, true) - 1);
  return shifted - log1p(others);
}

Expr log_sum_exp(Expr x, const std::vector<int>& axes) {
  const Expr largest = peak(x, axes);
  const Expr shift = where(abs(largest) == kInfinity, 0, largest);
  return log(sum(exp(x - shift), axes, true)) + shift;
}

std::optional<Expr> log_of_softmax(Expr p) {
  const Graph& graph = p.builder->graph();
  if (const auto* cast = operands_of(ElementwiseOp::Cast, graph, p.id)) p.id = cast->front();
  const auto* surrogate = operands_of(ElementwiseOp::Surrogate, graph, p.id);
  if (surrogate == nullptr) return {};
  const auto* power = operands_of(ElementwiseOp::Exp, graph, surrogate->back());
  return power == nullptr ? std::nullopt : std::optional(p.with(power->front()));
}

}  // namespace ipusim
