#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "codegen/link/fit.h"
#include "isa/memory_plan.h"

namespace ipusim {

/// Lists every variable of `fullest_tile`: by default, of the tile that needs the most.
MemoryPlan describe_memory(const Program& program, const Allocation& allocation,
                           const std::vector<TileOverhead>& overheads,
                           std::optional<uint32_t> fullest_tile = {});

}  // namespace ipusim
