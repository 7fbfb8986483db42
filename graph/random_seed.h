// The state from which a program seeds every worker's generator, at the start of each run.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "graph/graph.h"

namespace ipusim {

/// Each run moves it on. Writing it again repeats the runs that followed.
inline constexpr std::string_view kRandomSeedState = "ipusim.random_seed";

/// What the host writes to that state: u32[2], the low word first.
HostTensor random_seed_tensor(uint64_t seed);

std::optional<ValueId> find_random_seed(const Graph& graph);

}  // namespace ipusim
