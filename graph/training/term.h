#pragma once

#include <optional>
#include <vector>

#include "graph/builder.h"

namespace ipusim {

/// A value of a graph, or a number known when compiling, for writing formulas with operators.
/// A number takes the type of the value that it meets. Adding a known 0, and multiplying by a known
/// 0 or 1, add no node. That suits hyperparameters and gradients, but not a model's own ops, in
/// which 0 * NaN is NaN: those use Expr.
class Term {
 public:
  Term(double number) : number_(number) {}  // NOLINT(google-explicit-constructor)
  Term(GraphBuilder& builder, ValueId value) : builder_(&builder), value_(value) {}

  std::optional<double> number() const { return number_; }
  bool is(double number) const { return number_ == number; }

  /// Its value, converted to `type`'s elements and broadcast to its shape.
  ValueId as(GraphBuilder& builder, const TensorType& type) const;

  /// Of a term that is not a number.
  Term cast(DType dtype) const { return {*builder_, builder_->cast(value_, dtype)}; }
  Term reduce(prim::ReduceOp op, const std::vector<int>& axes) const {
    return {*builder_, builder_->reduce(op, value_, axes, /*keep_axes=*/true)};
  }

  friend Term apply(ElementwiseOp op, const std::vector<Term>& operands);
  friend Term where(const Term& condition, const Term& if_true, const Term& if_false);

 private:
  std::optional<double> number_;
  GraphBuilder* builder_ = nullptr;
  ValueId value_ = 0;
};

Term apply(ElementwiseOp op, const std::vector<Term>& operands);
/// If both choices are numbers, the result is f32.
Term where(const Term& condition, const Term& if_true, const Term& if_false);

Term operator-(const Term& x);
Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);

inline Term equal(const Term& a, const Term& b) { return apply(ElementwiseOp::Equal, {a, b}); }
inline Term less(const Term& a, const Term& b) { return apply(ElementwiseOp::Less, {a, b}); }

}  // namespace ipusim
