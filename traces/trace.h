// Chrome's Trace Event JSON, which Perfetto opens.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "isa/target.h"
#include "traces/run_record.h"

namespace ipusim {

/// An even spread of the tiles that worked, with each chip's busiest and the one most waited for.
std::vector<int> sample_tiles(const RunRecord& record);

/// Reads "all", or a list such as "0-15,64". Throws Error.
std::vector<int> parse_tile_list(std::string_view text, int tile_count);

/// A track for each chip's program, and one for each of `tiles`. The record must hold slices.
std::string trace_json(const Target& target, const RunRecord& record, std::span<const int> tiles);

}  // namespace ipusim
