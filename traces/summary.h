#pragma once

#include <string>

#include "isa/executable.h"
#include "traces/run_record.h"

namespace ipusim {

/// A few lines for a person to read.
std::string run_summary(const Executable& executable, const RunRecord& record);

/// "1,472 tiles", or "2 IPUs of 1,472 tiles".
std::string size_summary(const Target& target);

/// One line on the tile that needs the most memory.
std::string memory_summary(const Executable& executable);

}  // namespace ipusim
