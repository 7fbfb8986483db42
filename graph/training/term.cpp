#include "graph/training/term.h"

#include <algorithm>

#include "graph/elementwise_table.h"
#include "support/error.h"

namespace ipusim {

ValueId Term::as(GraphBuilder& builder, const TensorType& type) const {
  if (number_) return builder.full(type, *number_);
  return builder.broadcast(builder.cast(value_, type.dtype), type.shape);
}

Term apply(ElementwiseOp op, const std::vector<Term>& operands) {
  const auto value = std::ranges::find_if(operands, [](const Term& x) { return !x.number_; });
  if (value == operands.end()) {
    ensure(elementwise_rule(op).on_floats != nullptr, "the host can work out an op of numbers");
    std::vector<double> numbers;
    numbers.reserve(operands.size());
    for (const Term& x : operands) numbers.push_back(x.number_.value_or(0));
    return elementwise_rule(op).on_floats(numbers.data());
  }
  GraphBuilder& builder = *value->builder_;
  const TensorType scalar{builder.dtype(value->value_), {}};
  std::vector<ValueId> values;
  values.reserve(operands.size());
  for (const Term& x : operands) values.push_back(x.number_ ? x.as(builder, scalar) : x.value_);
  return {builder, builder.elementwise(op, values)};
}

Term where(const Term& condition, const Term& if_true, const Term& if_false) {
  if (condition.number_) return condition.is(0) ? if_false : if_true;
  GraphBuilder& builder = *condition.builder_;
  const Term& typed = if_true.number_ ? if_false : if_true;
  const TensorType scalar{typed.number_ ? DType::F32 : builder.dtype(typed.value_), {}};
  const auto value = [&](const Term& x) { return x.number_ ? x.as(builder, scalar) : x.value_; };
  return {builder, builder.elementwise(ElementwiseOp::Where,
                                       {condition.value_, value(if_true), value(if_false)})};
}

Term operator-(const Term& x) { return apply(ElementwiseOp::Neg, {x}); }

Term operator+(const Term& a, const Term& b) {
  if (a.is(0)) return b;
  return b.is(0) ? a : apply(ElementwiseOp::Add, {a, b});
}

Term operator-(const Term& a, const Term& b) {
  return b.is(0) ? a : apply(ElementwiseOp::Sub, {a, b});
}

Term operator*(const Term& a, const Term& b) {
  if (a.is(0) || b.is(1)) return a;
  return b.is(0) || a.is(1) ? b : apply(ElementwiseOp::Mul, {a, b});
}

Term operator/(const Term& a, const Term& b) {
  return a.is(0) || b.is(1) ? a : apply(ElementwiseOp::Div, {a, b});
}

}  // namespace ipusim
