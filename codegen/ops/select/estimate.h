#pragma once

#include "codegen/ops/select/plan.h"

namespace ipusim::selection {

/// Fills in the cycles and bytes of the busiest tile. The cycles are for data in random order.
void estimate(Plan& plan, const Problem& problem, const Target& target);

}  // namespace ipusim::selection
