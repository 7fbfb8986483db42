#pragma once

#include <cstdint>
#include <vector>

#include "codegen/layout/piece.h"
#include "codegen/ops/select/plan.h"

namespace ipusim::selection {

/// The patch, dense at the start of its variable.
Piece piece_of(const Patch& patch);

/// Gives the patch a new variable on its tile.
void allocate(Program& program, Patch& patch, DType dtype, int32_t label);

/// What the methods read from and write to.
class Job {
 public:
  /// `operand` is the matrix. The labels are for the variables of the two results.
  Job(Program& program, const Problem& problem, const Plan& plan, DistributedTensor operand,
      int32_t values_label, int32_t indices_label);

  /// Brings the elements to the patches, if the plan gathers them.
  void fetch(std::vector<Patch>& patches);

  /// Makes room on `where.tile` for that patch of the results.
  Chosen add_result(Patch where);

  Program& program;
  const Problem& problem;
  const Plan& plan;
  DistributedTensor values;
  DistributedTensor indices;

 private:
  DistributedTensor operand_;
  int32_t values_label_;
  int32_t indices_label_;
};

}  // namespace ipusim::selection
