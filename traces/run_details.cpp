#include "traces/run_details.h"

#include "isa/executable.h"
#include "support/error.h"

namespace ipusim {
namespace {

// Logging every tile of a chip would slow a run by a third, so by default only this many are.
constexpr size_t kLoggedByDefault = 16;
// These keep a trace to what a viewer can open.
constexpr size_t kMostOfAllTiles = size_t{1} << 19;
constexpr size_t kMostOfOneTile = size_t{1} << 16;
constexpr size_t kMostInstructions = size_t{1} << 19;
constexpr size_t kMostExchanges = size_t{1} << 17;

/// Spread over the tiles that have a fair share of the code.
std::vector<int> likely_workers(const Executable& executable) {
  constexpr size_t kIdleRatio = 4;
  const std::vector<size_t> code_bytes = executable.code_bytes();
  const size_t idle = std::ranges::max(code_bytes) / kIdleRatio;
  std::vector<int> working;
  for (int tile = 0; tile < std::ssize(code_bytes); ++tile) {
    if (code_bytes[tile] > idle || code_bytes.size() <= kLoggedByDefault) working.push_back(tile);
  }
  std::vector<int> spread(std::min(kLoggedByDefault, working.size()));
  for (size_t i = 0; i < spread.size(); ++i)
    spread[i] = working[i * working.size() / spread.size()];
  return spread;
}

}  // namespace

RunDetails make_run_details(const TraceRequest& request, const Executable& executable) {
  const int count = executable.target.total_tiles();
  RunDetails details{request};
  details.traffic.assign(executable.target.ipus, {kMostExchanges});
  details.tiles.resize(count);
  const auto keep = [&](int tile) -> TileDetails& {
    if (tile < 0 || tile >= count) {
      fail("there is no tile {} to trace: the tiles are 0 to {}", tile, count - 1);
    }
    details.tiles[tile].is_kept = true;
    return details.tiles[tile];
  };
  for (const int tile : request.tiles ? *request.tiles : likely_workers(executable)) keep(tile);
  if (request.instructions_of)
    keep(*request.instructions_of).instructions.capacity = kMostInstructions;

  const auto kept = std::ranges::count(details.tiles, true, &TileDetails::is_kept);
  for (TileDetails& tile : details.tiles) {
    if (!tile.is_kept) continue;
    tile.workers.capacity = tile.deliveries.capacity =
        std::min(kMostOfAllTiles / kept, kMostOfOneTile);
  }
  return details;
}

}  // namespace ipusim
