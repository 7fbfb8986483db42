#pragma once

#include <cstdint>

namespace ipusim {

/// Operands share one type, which is also the result's unless the op says otherwise.
enum class ElementwiseOp : uint8_t {
  Cast,  ///< to the result's type
  Add,
  Mul,
  Max,     ///< NaN if either operand is
  BitAnd,  ///< of i32 or u32
};

}  // namespace ipusim
