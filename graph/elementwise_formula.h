// Arithmetic on graph values, written as formulas.
#pragma once

#include <concepts>

#include "graph/builder.h"

namespace ipusim {

/// A value with its builder. In the operators, a number takes the type of the other operand.
struct Expr {
  GraphBuilder* builder = nullptr;
  ValueId id = 0;

  DType dtype() const { return builder->dtype(id); }
  Shape shape() const { return builder->shape(id); }
  /// Another value of the same graph.
  Expr with(ValueId other) const { return {builder, other}; }
  /// A scalar of this value's type.
  Expr number(double value) const { return with(builder->full({dtype(), {}}, value)); }
  Expr to(DType type) const { return with(builder->cast(id, type)); }
  Expr bits_as(DType type) const { return with(builder->bit_cast(id, type)); }
  Expr detached() const { return with(builder->stop_gradient(id)); }
  /// Floats as f32, in which formulas are worked out.
  Expr widened() const { return is_float(dtype()) ? to(DType::F32) : *this; }
};

inline Expr as_expr(Expr x, const auto& /*other*/) { return x; }
inline Expr as_expr(double number, Expr other) { return other.number(number); }

template <typename A, typename B>
concept EitherExpr = std::same_as<A, Expr> || std::same_as<B, Expr>;

inline Expr apply(ElementwiseOp op, Expr x) { return x.with(x.builder->elementwise(op, {x.id})); }

template <typename A, EitherExpr<A> B>
Expr apply(ElementwiseOp op, A a, B b) {
  const Expr x = as_expr(a, b);
  return x.with(x.builder->elementwise(op, {x.id, as_expr(b, a).id}));
}

template <typename A, EitherExpr<A> B>
Expr where(Expr condition, A if_true, B if_false) {
  const Expr x = as_expr(if_true, if_false);
  return x.with(x.builder->where(condition.id, x.id, as_expr(if_false, if_true).id));
}

template <typename A, EitherExpr<A> B>
Expr operator+(A a, B b) {
  return apply(ElementwiseOp::Add, a, b);
}
template <typename A, EitherExpr<A> B>
Expr operator-(A a, B b) {
  return apply(ElementwiseOp::Sub, a, b);
}
template <typename A, EitherExpr<A> B>
Expr operator*(A a, B b) {
  return apply(ElementwiseOp::Mul, a, b);
}
template <typename A, EitherExpr<A> B>
Expr operator/(A a, B b) {
  return apply(ElementwiseOp::Div, a, b);
}
template <typename A, EitherExpr<A> B>
Expr operator&(A a, B b) {
  return apply(ElementwiseOp::BitAnd, a, b);
}
template <typename A, EitherExpr<A> B>
Expr operator|(A a, B b) {
  return apply(ElementwiseOp::BitOr, a, b);
}
template <typename A, EitherExpr<A> B>
Expr operator<<(A a, B b) {
  return apply(ElementwiseOp::ShiftLeft, a, b);
}
template <typename A, EitherExpr<A> B>
Expr operator>>(A a, B b) {
  return apply(ElementwiseOp::ShiftRight, a, b);
}
template <typename A, EitherExpr<A> B>
Expr operator==(A a, B b) {
  return apply(ElementwiseOp::Equal, a, b);
}
template <typename A, EitherExpr<A> B>
Expr operator!=(A a, B b) {
  return apply(ElementwiseOp::NotEqual, a, b);
}
template <typename A, EitherExpr<A> B>
Expr operator<(A a, B b) {
  return apply(ElementwiseOp::Less, a, b);
}
template <typename A, EitherExpr<A> B>
Expr operator<=(A a, B b) {
  return apply(ElementwiseOp::LessEqual, a, b);
}
template <typename A, EitherExpr<A> B>
Expr operator>(A a, B b) {
  return b < a;
}
template <typename A, EitherExpr<A> B>
Expr operator>=(A a, B b) {
  return b <= a;
}
template <typename A, EitherExpr<A> B>
Expr max(A a, B b) {
  return apply(ElementwiseOp::Max, a, b);
}
template <typename A, EitherExpr<A> B>
Expr min(A a, B b) {
  return apply(ElementwiseOp::Min, a, b);
}

inline Expr operator-(Expr x) { return apply(ElementwiseOp::Neg, x); }
inline Expr abs(Expr x) { return apply(ElementwiseOp::Abs, x); }
inline Expr sqrt(Expr x) { return apply(ElementwiseOp::Sqrt, x); }
inline Expr rsqrt(Expr x) { return apply(ElementwiseOp::Rsqrt, x); }
inline Expr exp(Expr x) { return apply(ElementwiseOp::Exp, x); }
inline Expr log(Expr x) { return apply(ElementwiseOp::Log, x); }
inline Expr tanh(Expr x) { return apply(ElementwiseOp::Tanh, x); }
inline Expr sigmoid(Expr x) { return apply(ElementwiseOp::Sigmoid, x); }
inline Expr floor(Expr x) { return apply(ElementwiseOp::Floor, x); }
inline Expr ceil(Expr x) { return apply(ElementwiseOp::Ceil, x); }
inline Expr round(Expr x) { return apply(ElementwiseOp::Round, x); }
inline Expr is_nan(Expr x) { return apply(ElementwiseOp::NotEqual, x, x); }

inline Expr reduce(prim::ReduceOp op, Expr x, const std::vector<int>& axes, bool keep_axes) {
  return x.with(x.builder->reduce(op, x.id, axes, keep_axes));
}

inline Expr sum(Expr x, const std::vector<int>& axes, bool keep_axes) {
  return reduce(prim::ReduceOp::Sum, x, axes, keep_axes);
}

/// `value`, with the gradient of `proxy`.
inline Expr with_gradient_of(Expr value, Expr proxy) {
  return apply(ElementwiseOp::Surrogate, value.detached(), proxy);
}

}  // namespace ipusim
