// Functions that tiles have no instruction for, composed of primitives. They take f32, and
// integers where it says so. They are within a few ulp, and have exact formulas for gradients.
#pragma once

#include <initializer_list>
#include <limits>
#include <vector>

#include "graph/elementwise_formula.h"

namespace ipusim {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// The constant term comes first.
Expr polynomial(Expr x, std::initializer_list<double> coefficients);

/// `value`, whose derivative by `x` is `slope`.
Expr with_slope(Expr value, Expr x, Expr slope);

/// The same for a function of two operands.
Expr with_slopes(Expr value, Expr x, Expr by_x, Expr y, Expr by_y);

/// `magnitude`, negated where `source` has its sign bit set.
Expr times_sign_of(Expr magnitude, Expr source);

/// Integers too.
Expr sign(Expr x);

Expr expm1(Expr x);
Expr log1p(Expr x);
Expr softplus(Expr x);
Expr erf(Expr x);
Expr gelu_erf(Expr x);
Expr gelu_tanh(Expr x);

/// Of any finite angle, however large.
Expr sin(Expr x);
Expr cos(Expr x);
Expr atan2(Expr y, Expr x);

/// With the special cases of C's pow. Either operand may be an integer; the result has x's type.
Expr pow(Expr x, Expr y);

/// Exact, with the sign of x. Integers too, for which a divisor of 0 gives 0.
Expr fmod(Expr x, Expr y);
/// The same with the sign of y.
Expr remainder(Expr x, Expr y);

/// Of integers, truncated, and exact however large their sum. The axes stay, with length 1. Types
/// narrower than 32 bits are widened.
Expr integer_mean(Expr x, const std::vector<int>& axes);

Expr softmax(Expr x, const std::vector<int>& axes);
Expr log_softmax(Expr x, const std::vector<int>& axes);
/// The axes stay, with length 1.
Expr log_sum_exp(Expr x, const std::vector<int>& axes);
/// If `p` is the result of `softmax`, in any float type, the `log_softmax` that goes with it.
std::optional<Expr> log_of_softmax(Expr p);

}  // namespace ipusim
