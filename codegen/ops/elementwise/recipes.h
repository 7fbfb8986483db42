// The instructions for each elementwise op. They work on parts: four f16 or two f32 in an aux
// pair, or one integer or bool in a main register.
#pragma once

#include <cstdint>
#include <functional>

#include "codegen/ops/elementwise/expression.h"
#include "codegen/ops/elementwise/loop_body.h"

namespace ipusim::elementwise {

inline int lanes_per_part(DType dtype) {
  if (!is_float(dtype)) return 1;
  return dtype == DType::F16 ? 4 : 2;
}

inline OperandKind register_kind(DType dtype) {
  return is_float(dtype) ? OperandKind::AuxPair : OperandKind::Main;
}

/// The part of a term that holds a lane. Its code is emitted the first time, and parts must be
/// asked for in order.
using PartOf = std::function<Argument(int32_t term, int lane)>;

/// Emits the part of an op's result that starts at `lane`.
Argument emit_op(LoopBody& loop, const Expression& expression, const Term& term, int lane,
                 const PartOf& part_of);

}  // namespace ipusim::elementwise
