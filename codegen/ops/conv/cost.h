#pragma once

#include <optional>

#include "codegen/ops/conv/plan.h"
#include "isa/target.h"

namespace ipusim {

/// What `plan` costs if its largest part has these extents. Nothing if the codelet cannot run it.
std::optional<ConvCost> estimate(const Target& target, const ConvProblem& problem,
                                 const ConvPlan& plan, const AmpTiming& timing,
                                 const ConvDims& extents);

}  // namespace ipusim
