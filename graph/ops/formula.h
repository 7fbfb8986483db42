// What the ops that are written as formulas share.
#pragma once

#include <cmath>
#include <vector>

#include "graph/elementwise_math.h"
#include "graph/ops/op.h"
#include "support/error.h"

namespace ipusim::onnx {

// For OpDefinition::limits.
inline constexpr std::string_view kFloats = "Floats.";
inline constexpr std::string_view kNumbers = "Floats and integers.";
inline constexpr std::string_view kAnyType = "Any type.";

inline Expr number_input(OpCall& node, GraphBuilder& b, int index) {
  const Expr x{&b, node.input(index)};
  if (x.dtype() == DType::Bool) fail("it needs numbers, not bool: cast them first");
  return x;
}

inline Expr float_input(OpCall& node, GraphBuilder& b, int index) {
  const Expr x{&b, node.input(index)};
  if (!is_float(x.dtype())) fail("it needs floats, not {}: cast them first", to_string(x.dtype()));
  return x;
}

/// A value that must have the type of `first`, which widening would hide.
inline Expr typed_like(Expr first, ValueId value) {
  const Expr x = first.with(value);
  if (x.dtype() != first.dtype()) {
    fail("the operands must have one type, not {} and {}: cast one of them",
         to_string(first.dtype()), to_string(x.dtype()));
  }
  return x;
}

/// A float attribute as a factor for `x`. Integers take only whole ones.
inline Expr scaled(Expr x, float factor) {
  if (factor == 1) return x;
  if (!is_float(x.dtype()) && (factor != std::floor(factor) || std::fabs(factor) > 0x1p31F)) {
    fail("integers can be scaled only by a whole number of 32 bits, not by {}", factor);
  }
  return x * factor;
}

/// An op on one float input. It works in f32, and rounds once.
template <Expr (*kFunction)(OpCall&, Expr)>
std::vector<ValueId> float_op(OpCall& node, GraphBuilder& b) {
  const Expr x = float_input(node, b, 0);
  return {kFunction(node, x.widened()).to(x.dtype()).id};
}

/// The same with no attributes.
template <Expr (*kFunction)(Expr)>
std::vector<ValueId> float_function(OpCall& node, GraphBuilder& b) {
  const Expr x = float_input(node, b, 0);
  return {kFunction(x.widened()).to(x.dtype()).id};
}

}  // namespace ipusim::onnx
