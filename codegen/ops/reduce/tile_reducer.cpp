#include "codegen/ops/reduce/tile_reducer.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "codegen/codelets/wide_sum.h"
#include "codegen/program/extend_variable.h"
#include "support/arithmetic.h"

namespace ipusim::reduce {
namespace {

using prim::ReduceOp;

/// The most rows that go into one accumulator. It bounds the rounding error of a sum.
constexpr int64_t kLongestChain = 256;
/// Matrices with fewer rows are always combined in order.
constexpr int64_t kFewestRowsToCut = 48;

/// Whether vectors of `lanes` elements can be reached from `address` on, `stride` apart.
bool is_aligned(Address address, DType dtype, int64_t stride, int lanes) {
  const int64_t size = device_size_of(dtype);
  const int64_t bytes = std::min<int64_t>(lanes * size, kVariableAlignment);
  return address.offset % bytes == 0 && stride * size % bytes == 0;
}

/// A sum of bools is "any". One row is only converted, so every op shares that codelet.
ReduceOp op_for(ReduceOp op, const Matrices& matrices) {
  if (matrices.rows == 1) return ReduceOp::Sum;
  return matrices.dtype == DType::Bool && op == ReduceOp::Sum ? ReduceOp::Max : op;
}

int widest_lanes(ReduceOp op, DType dtype) {
  if (!is_float(dtype)) return 1;
  return is_extreme(op) && dtype == DType::F32 ? 2 : kMaxLanes;
}

}  // namespace

TileReducer::TileReducer(Program& program, ReduceOp op)
    : program_(program),
      op_(op),
      partials_label_(program.add_label("partials")),
      cycles_(program.target.tiles) {}

Address TileReducer::reduce(Matrices matrices, DType dtype, int32_t label) {
  const int64_t elements = matrices.count * matrices.columns;
  if (matrices.rows == 1 && (matrices.count == 1 || matrices.stride == matrices.columns)) {
    matrices = {.address = matrices.address,
                .dtype = matrices.dtype,
                .columns = round_up(elements, kMaxLanes)};
  }
  const Address address = add_variable(matrices, dtype, elements, label);
  reduce(matrices, {address, dtype, matrices.columns});
  return address;
}

void TileReducer::reduce(const Matrices& matrices, const Results& results) {
  const WideSum wide{matrices.dtype, results.dtype,   matrices.rows, matrices.columns,
                     matrices.count, matrices.stride, results.stride};
  if (op_ == ReduceOp::Sum && program_.variables[matrices.address.variable].interleaved &&
      matrices.address.offset % WideSum::kVectorBytes == 0 &&
      results.address.offset % kVariableAlignment == 0 && wide.can_run(program_.target)) {
    set_.vertices.push_back(wide.vertex(program_, matrices.address, results.address));
    cycles_[set_.vertices.back().tile] += wide.cycles(program_.target);
    return;
  }
  if (should_cut(matrices)) return reduce_cut(matrices, results);
  const Pass pass = single_pass(matrices, results);
  if (results.dtype == DType::F16 && pass.kernel.output_lanes() == 1) {
    return reduce_then_round(matrices, results);
  }
  const int64_t end = (matrices.count - 1) * matrices.stride + matrices.rows * matrices.columns;
  extend_variable(program_, matrices.address + end * device_size_of(matrices.dtype));
  set_.vertices.push_back(vertex_for(program_, pass));
  cycles_[set_.vertices.back().tile] += estimate_cycles(program_.target, pass);
}

int64_t TileReducer::emit(const std::string& role, int64_t flops) {
  program_.add(role, std::exchange(set_, {}), flops);
  const int64_t cycles = std::ranges::max(cycles_);
  std::ranges::fill(cycles_, 0);
  return cycles;
}

Kernel TileReducer::kernel_for(const Matrices& matrices, const Results& results) const {
  Kernel kernel{op_for(op_, matrices), matrices.dtype, results.dtype};
  const bool along_rows = matrices.columns == 1;
  const bool several = matrices.count > 1;
  const auto fits = [&](int lanes) {
    return (along_rows ? matrices.rows : matrices.columns) % lanes == 0 &&
           is_aligned(matrices.address, matrices.dtype, several ? matrices.stride : 0, lanes) &&
           (along_rows ||
            is_aligned(results.address, results.dtype, several ? results.stride : 0, lanes));
  };
  kernel.lanes = widest_lanes(kernel.op, matrices.dtype);
  // Four f32 lanes take two loads, which idle workers could share.
  const int64_t pairs = matrices.count * matrices.columns / 2;
  if (matrices.dtype == DType::F32 && !along_rows && pairs <= program_.target.workers) {
    kernel.lanes = 2;
  }
  while (kernel.lanes > 1 && !fits(kernel.lanes)) kernel.lanes /= 2;
  kernel.folds = along_rows && kernel.lanes > 1;
  kernel.rows = kernel.folds ? matrices.rows / kernel.lanes : matrices.rows;
  return kernel;
}

Pass TileReducer::single_pass(const Matrices& matrices, const Results& results) const {
  const Kernel kernel = kernel_for(matrices, results);
  Pass pass{kernel, matrices.address, results.address};
  pass.row_stride = kernel.folds ? kernel.lanes : matrices.columns;
  if (matrices.columns == kernel.output_lanes() && results.stride == matrices.columns) {
    pass.items = matrices.count;
    pass.item_stride = matrices.stride;
  } else {
    pass.items = matrices.columns / kernel.output_lanes();
    pass.item_stride = kernel.lanes;
    pass.runs = matrices.count;
    pass.run_stride = matrices.stride;
    pass.output_run_stride = results.stride;
  }
  return pass;
}

int64_t TileReducer::single_pass_cycles(const Matrices& matrices) const {
  if (matrices.rows == 0) return 0;
  return estimate_cycles(program_.target, single_pass(matrices, {.stride = matrices.columns}));
}

TileReducer::Cut TileReducer::cut_of(const Matrices& matrices) const {
  // As many ways as give every worker the same number of whole vectors.
  const int64_t round = int64_t{kMaxLanes} * program_.target.workers;
  const int64_t grain = round / std::gcd(round, matrices.columns);
  const int64_t ways = round_up(ceil_div(matrices.rows, kLongestChain), grain);

  Cut cut{matrices, matrices, matrices};
  cut.interleaved.rows = matrices.rows / ways;
  cut.interleaved.columns = ways * matrices.columns;
  cut.leftover.rows = matrices.rows % ways;
  cut.leftover.address.offset +=
      (matrices.rows - cut.leftover.rows) * matrices.columns * device_size_of(matrices.dtype);
  cut.second.address = {};
  cut.second.dtype = partial_type(matrices.dtype);
  cut.second.rows = ways + (cut.leftover.rows > 0 ? 1 : 0);
  cut.second.stride = round_up(cut.second.rows * matrices.columns, kMaxLanes);
  return cut;
}

bool TileReducer::should_cut(const Matrices& matrices) const {
  if (matrices.rows < kFewestRowsToCut) return false;
  if (kernel_for(matrices, {}).rows > kLongestChain) return true;
  const Cut cut = cut_of(matrices);
  return cut.second.rows < matrices.rows && single_pass_cycles(cut.interleaved) +
                                                    single_pass_cycles(cut.leftover) +
                                                    single_pass_cycles(cut.second) <
                                                single_pass_cycles(matrices);
}

void TileReducer::reduce_cut(const Matrices& matrices, const Results& results) {
  auto [interleaved, leftover, second] = cut_of(matrices);
  second.address =
      add_variable(matrices, second.dtype, second.count * second.stride, partials_label_);
  Results partials{second.address, second.dtype, second.stride};
  reduce(interleaved, partials);
  partials.address.offset += interleaved.columns * device_size_of(partials.dtype);
  if (leftover.rows > 0) reduce(leftover, partials);
  reduce(second, results);
}

/// A lone half cannot be stored.
void TileReducer::reduce_then_round(const Matrices& matrices, const Results& results) {
  const Address wide = reduce(matrices, DType::F32, partials_label_);
  const int64_t columns = round_up(matrices.count * matrices.columns, kMaxLanes);
  reduce({.address = wide, .dtype = DType::F32, .columns = columns}, results);
}

Address TileReducer::add_variable(const Matrices& beside, DType dtype, int64_t elements,
                                  int32_t label) {
  return program_.add_variable(program_.tile_of(beside.address),
                               round_up(elements, kMaxLanes) * device_size_of(dtype), label);
}

}  // namespace ipusim::reduce
