#pragma once

#include <array>
#include <optional>

#include "codegen/lowering.h"
#include "codegen/ops/conv/feeder.h"

namespace ipusim {

struct ConvValues {
  std::array<ValueId, 2> operands{};  ///< by Side
  std::optional<ValueId> bias;
  ValueId y = 0;
};

/// Fills in `problem.lies`.
void find_lies(Lowering& lowering, const ConvValues& values, ConvProblem& problem);

/// The operands with groups as a dimension of their own, dilated, and padded with zeros up to the
/// plan's grains: see dimensions.h. The bias is [group, out], and all zeros if there is none.
struct PaddedOperands {
  std::array<DistributedTensor, 2> sides;
  DistributedTensor bias;
};

/// Places the operands that are still free where these parts can fetch them cheaply.
PaddedOperands prepare_operands(Lowering& lowering, const ConvValues& values, ConvParts parts);

}  // namespace ipusim
