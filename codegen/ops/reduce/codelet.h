// The one reduce codelet. Workers share "items": a few neighbouring columns, combined over rows.
#pragma once

#include <cstdint>

#include "codegen/program/program.h"
#include "graph/primitives.h"

namespace ipusim::reduce {

inline constexpr int kMaxLanes = 4;

inline bool is_extreme(prim::ReduceOp op) {
  return op == prim::ReduceOp::Max || op == prim::ReduceOp::Min;
}

/// "sum", "max" and so on.
const char* name_of(prim::ReduceOp op);

/// What the code is specialised for. Integers and bools have one lane, f32 Max and Min at most
/// two, and an f16 output needs at least two.
struct Kernel {
  prim::ReduceOp op = prim::ReduceOp::Sum;
  DType input = DType::F32;
  DType output = DType::F32;
  int lanes = 1;       ///< the columns in an item
  int64_t rows = 1;    ///< at most Target::max_repeat; all but the fewest share their code
  bool folds = false;  ///< the lanes are combined too, into one value

  int row_bytes() const { return lanes * device_size_of(input); }
  int output_lanes() const { return folds ? 1 : lanes; }
  auto operator<=>(const Kernel&) const = default;
};

/// The work of one vertex: `runs` runs of `items` items. Strides are in elements, and a run's
/// results are dense.
struct Pass {
  Kernel kernel;
  Address input;
  Address output;
  int64_t row_stride = 0;
  int64_t items = 1;
  int64_t item_stride = 0;
  int64_t runs = 1;
  int64_t run_stride = 0;
  int64_t output_run_stride = 0;
};

Vertex vertex_for(Program& program, const Pass& pass);

/// How long the vertex takes, by its code.
int64_t estimate_cycles(const Target& target, const Pass& pass);

}  // namespace ipusim::reduce
