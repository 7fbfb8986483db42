#pragma once

#include <cstdint>

namespace ipusim {

/// Operands share one type, which is also the result's unless the op says otherwise.
enum class ElementwiseOp : uint8_t {
  Cast,     ///< to the result's type
  BitCast,  ///< between f32, i32 and u32

  // Of numbers.
  Add,
  Sub,
  Mul,
  Div,  ///< integers round towards zero, and a divisor of 0 gives 0
  Max,  ///< NaN if either operand is
  Min,  ///< likewise
  Neg,
  Abs,

  // Of floats. The builder takes f16 through f32 for these and for Div.
  Sqrt,
  Rsqrt,
  Reciprocal,
  Exp,
  Log,
  Tanh,
  Sigmoid,
  Floor,
  Ceil,
  Round,  ///< ties go to the even neighbour

  // Of any type, giving bools.
  Equal,
  NotEqual,
  Less,
  LessEqual,

  Where,  ///< a bool, the result if it is true, and the result if it is false

  // Of integers or bools.
  BitAnd,
  BitOr,
  BitXor,

  // Of integers. The distance is taken modulo 32.
  ShiftLeft,
  ShiftRight,  ///< signed types keep their sign

  /// Its first operand, but the gradient goes to the second. Simplifying removes it.
  Surrogate,
};

}  // namespace ipusim
