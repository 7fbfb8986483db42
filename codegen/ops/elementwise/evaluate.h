#pragma once

#include <cstdint>
#include <string_view>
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

struct ChosenLayout {
  Layout layout;           ///< one dense block for each tile
  std::string_view where;  ///< in words, for the profile
};

/// For work on `inputs`, which all have this shape.
ChosenLayout choose_layout(Lowering& lowering, const std::vector<ValueId>& inputs,
                           const Shape& shape);

/// Chooses a layout, brings the inputs into it, and defines `result` with one compute set.
void evaluate(Lowering& lowering, const BoundExpression& expression, ValueId result, int64_t flops);

}  // namespace ipusim::elementwise
