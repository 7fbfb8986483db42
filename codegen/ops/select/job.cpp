#include "codegen/ops/select/job.h"

#include <utility>

#include "codegen/layout/redistribution.h"

namespace ipusim::selection {

Piece piece_of(const Patch& patch) {
  Piece piece = box({patch.first_row, patch.first_column}, {patch.rows, patch.columns});
  piece.variable = patch.address.variable;
  return piece;
}

void allocate(Program& program, Patch& patch, DType dtype, int32_t label) {
  const int64_t bytes = patch.rows * patch.columns * device_size_of(dtype);
  patch.address = program.add_variable(patch.tile, bytes, label);
  patch.stride = patch.columns;
}

Job::Job(Program& program, const Problem& problem, const Plan& plan, DistributedTensor operand,
         int32_t values_label, int32_t indices_label)
    : program(program),
      problem(problem),
      plan(plan),
      values{problem.dtype, {problem.rows, problem.is_median() ? 1 : problem.select.k}, {}},
      indices{DType::I32, values.shape, {}},
      operand_(std::move(operand)),
      values_label_(values_label),
      indices_label_(indices_label) {}

void Job::fetch(std::vector<Patch>& patches) {
  if (!plan.gathers) return;
  Layout layout;
  for (const Patch& patch : patches) layout.push_back({patch.tile, {piece_of(patch)}});
  Redistribution redistribution(program);
  const std::vector<Address> addresses =
      redistribution.gather(operand_, layout, program.add_label("rows"));
  redistribution.emit("gather");
  for (size_t i = 0; i < patches.size(); ++i) {
    patches[i].address = addresses[i];
    patches[i].stride = patches[i].columns;
  }
}

Chosen Job::add_result(Patch where) {
  allocate(program, where, DType::I32, indices_label_);
  indices.pieces.push_back(piece_of(where));
  const Address index_address = where.address;
  allocate(program, where, problem.dtype, values_label_);
  values.pieces.push_back(piece_of(where));
  return {where, index_address};
}

}  // namespace ipusim::selection
