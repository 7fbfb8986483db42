#pragma once

#include <cstdint>
#include <vector>

#include "graph/elementwise_op.h"
#include "support/dtype.h"

namespace ipusim::elementwise {

/// Each input needs a main register for its pointer.
inline constexpr int kMaxInputs = 6;

/// A comparison of floats gives a mask of their type, with all the bits of a true lane set, and a
/// Where of floats takes one. BitCast converts between masks and bools.
struct Term {
  enum class Kind : uint8_t {
    Input,   ///< a dense array
    Scalar,  ///< a word of vertex state; it holds an f16 twice
    Zero,    ///< a scalar with no bits set, which needs no register
    Op,
  };

  Kind kind = Kind::Op;
  DType dtype = DType::F32;
  int32_t index = 0;  ///< of an input or a scalar, among its kind
  ElementwiseOp op = ElementwiseOp::Cast;
  std::vector<int32_t> operands;  ///< earlier terms
};

/// What a codelet computes for each element. The last term is the result.
using Expression = std::vector<Term>;

}  // namespace ipusim::elementwise
