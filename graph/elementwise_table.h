#pragma once

#include <cstdint>
#include <string_view>

#include "graph/elementwise_op.h"
#include "graph/scalars.h"

namespace ipusim {

/// What an elementwise op means, for checking it and for folding it.
struct ElementwiseRule {
  enum Trait : uint8_t {
    // What it takes.
    kFloats = 1,
    kIntegers = 2,
    kBools = 4,
    kNumbers = kFloats | kIntegers,
    kAnything = kNumbers | kBools,

    kOverflows = 8,  ///< the result can leave its operands' range
    kCompares = 16,  ///< the result is a bool
    kNoF16 = 32,     ///< tiles have it only for f32
  };

  std::string_view name;
  int arity = 0;
  int traits = 0;
  /// Rounded to its type afterwards. Null if the host does not work out the tile's bits this way.
  double (*on_floats)(const double* operands) = nullptr;
  /// For bools too. Wrapped to its type afterwards.
  WideInt (*on_integers)(const WideInt* operands) = nullptr;

  bool has(Trait trait) const { return (traits & trait) != 0; }
};

const ElementwiseRule& elementwise_rule(ElementwiseOp op);

}  // namespace ipusim
