// The two ways to select. Each appends the steps for one batch of rows.
#pragma once

#include <vector>

#include "codegen/ops/select/job.h"

namespace ipusim::selection {

void select_by_merging(Job& job, const std::vector<Band>& bands);

/// Only for medians.
void select_by_counting(Job& job, const std::vector<Band>& bands);

}  // namespace ipusim::selection
