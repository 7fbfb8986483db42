#pragma once

#include <string>

#include "codegen/ops/conv/planner.h"

namespace ipusim {

/// Logs a plan as Poplibs does, under POPLIN.
void log_plan(const std::string& name, const ConvRequest& request, const ConvPlan& plan);

/// One line, for the profile.
std::string describe(const ConvProblem& problem, const ConvPlan& plan);

}  // namespace ipusim
