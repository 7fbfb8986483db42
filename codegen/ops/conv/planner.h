#pragma once

#include <cstdint>
#include <vector>

#include "codegen/ops/conv/plan.h"
#include "graph/conv_options.h"
#include "isa/target.h"

namespace ipusim {

struct ConvRequest {
  const ConvProblem* problem = nullptr;
  int64_t memory_limit = 0;  ///< bytes of temporaries on a tile
};

/// The plan on `tiles` tiles with the fewest estimated cycles within the memory limit, or the
/// smallest one if there is none. With a `cycle_limit` that it can meet, the one with the fewest
/// tiles that meets it.
ConvPlan plan_convolution(const Target& target, const ConvRequest& request, int64_t tiles,
                          int64_t cycle_limit = 0);

/// The same cut of the same loops, and so the same sums, for operands that may lie elsewhere.
ConvPlan plan_again(const Target& target, const ConvProblem& problem, ConvPlan plan);

/// Plans for convolutions that run side by side, each on tiles of its own. There are at least as
/// many tiles as requests.
std::vector<ConvPlan> plan_side_by_side(const Target& target,
                                        const std::vector<ConvRequest>& requests,
                                        const MultiConvOptions& options);

}  // namespace ipusim
