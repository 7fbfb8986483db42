#pragma once

#include <string_view>

#include "graph/elementwise_op.h"
#include "graph/scalars.h"

namespace ipusim {

/// What an elementwise op means, for checking it and for folding it. Null: not for such operands.
struct ElementwiseRule {
  std::string_view name;
  int arity = 0;
  bool can_overflow = false;  ///< if not, the result is within its operands' range
  double (*on_floats)(const double* operands) = nullptr;      ///< rounded to its type afterwards
  WideInt (*on_integers)(const WideInt* operands) = nullptr;  ///< wrapped to its type afterwards
};

const ElementwiseRule& elementwise_rule(ElementwiseOp op);

}  // namespace ipusim
