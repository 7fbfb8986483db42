#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sim/debug/tile_view.h"

namespace ipusim::debug {

/// One of `places`, `address`, `steps`, `cycle` and `watched` says when it stops the run.
struct Breakpoint {
  struct Watched {
    Stretch stretch;
    std::vector<std::byte> last;  ///< what it held when last seen; empty until it is live
  };

  bool is_watchpoint() const { return !watched.empty(); }

  /// Whether the tile could ever reach it.
  bool concerns(const Executable& executable, int tile) const;

  /// Whether it stops this issue before it happens.
  bool stops(const IssueView& issue, const TileState& tile, std::optional<uint32_t> new_step) const;

  std::string command;
  std::optional<int> tile;
  std::optional<int> worker;

  std::set<std::pair<uint32_t, uint32_t>> places;  ///< blobs and offsets
  std::optional<uint32_t> address;
  std::set<uint32_t> steps;
  std::optional<int64_t> cycle;  ///< it stops once, at the first issue from then on
  std::vector<Watched> watched;
};

/// From the words after `break`. A cycle with no tile is one of `current_tile`.
Breakpoint parse_breakpoint(Words& words, const Executable& executable, int current_tile);

/// A tile that has a program.
int take_tile(Words& words, const Executable& executable);

}  // namespace ipusim::debug
