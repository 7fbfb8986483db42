#pragma once

#include <cstdint>
#include <vector>

#include "codegen/link/allocation.h"
#include "codegen/link/fit_advice.h"

namespace ipusim {

/// What a tile holds besides its variables.
struct TileOverhead {
  int64_t code_bytes = 0;
  int64_t state_bytes = 0;
};

/// Throws PlanDoesNotFit about the fullest tile, unless all fit.
void require_fit(const Program& program, const Allocation& allocation,
                 const std::vector<TileOverhead>& overheads, const FitAdvice& advice);

}  // namespace ipusim
