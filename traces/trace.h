// Chrome's Trace Event JSON, which Perfetto opens.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "isa/executable.h"
#include "traces/run_record.h"

namespace ipusim {

/// An even spread of the tiles that worked, with each chip's busiest and the one most waited for.
std::vector<int> sample_tiles(const RunRecord& record);

/// Reads "all", or a list such as "0-15,64". Throws Error.
std::vector<int> parse_tile_list(std::string_view text, int tile_count);

/// Tracks for each chip, and for the tiles that the run was asked to trace. The record must hold
/// slices.
std::string trace_json(const Executable& executable, const RunRecord& record);

/// A line for each kind of event that stops before the run's end, for want of room.
std::vector<std::string> trace_warnings(const RunRecord& record);

}  // namespace ipusim
