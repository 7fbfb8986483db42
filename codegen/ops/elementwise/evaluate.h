#pragma once

#include <cstdint>
#include <vector>

#include "codegen/lowering.h"
#include "codegen/ops/elementwise/expression.h"

namespace ipusim::elementwise {

/// An expression, and what its inputs and scalars stand for.
struct BoundExpression {
  Expression terms;
  std::vector<ValueId> inputs;
  std::vector<uint32_t> scalars;
};

/// Chooses a layout, brings the inputs into it, and defines `result` with one compute set.
void evaluate(Lowering& lowering, const BoundExpression& expression, ValueId result, int64_t flops);

}  // namespace ipusim::elementwise
