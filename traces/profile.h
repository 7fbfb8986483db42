#pragma once

#include <string>

#include "isa/executable.h"
#include "traces/run_record.h"

namespace ipusim {

/// The JSON profile that docs/traces.md describes.
std::string profile_json(const Executable& executable, const RunRecord& record);

}  // namespace ipusim
