#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "isa/executable.h"
#include "traces/run_record.h"

namespace ipusim {

inline constexpr std::string_view kProfileFormat = "ipusim-profile";
inline constexpr int kProfileVersion = 1;

/// The JSON profile that docs/traces.md and profile.schema.json describe.
std::string profile_json(const Executable& executable, const RunRecord& record);

/// The part of a profile that needs no run. `failure` says why the model does not fit, if so.
std::string memory_profile_json(const Target& target, const std::vector<MemoryPlan>& plans,
                                std::string_view failure);

}  // namespace ipusim
