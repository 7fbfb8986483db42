#pragma once

#include <optional>
#include <vector>

#include "codegen/lowering.h"
#include "codegen/ops/conv/plan.h"

namespace ipusim {

struct ConvValues {
  ValueId x = 0;
  ValueId w = 0;
  std::optional<ValueId> bias;
  ValueId y = 0;
};

/// The operands with groups as a dimension of their own, dilated, and padded with zeros up to the
/// plan's grains: see part.h. The bias is [group, out], and all zeros if there is none.
struct PaddedOperands {
  DistributedTensor x;
  DistributedTensor w;
  DistributedTensor bias;
};

/// Places the operands that are still free where the plan can fetch them cheaply.
/// `weight_blocks` are those that the parts want, each once, on the tile of one that wants it.
PaddedOperands prepare_operands(Lowering& lowering, const ConvProblem& problem,
                                const ConvPlan& plan, const ConvValues& values,
                                const Layout& weight_blocks);

}  // namespace ipusim
