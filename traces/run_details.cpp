#include "traces/run_details.h"

#include "support/error.h"

namespace ipusim {
namespace {

// Until a sample is chosen, every tile's worker spans and deliveries are kept, in a few hundred MB.
constexpr size_t kMostToSampleFrom = size_t{1} << 23;
// These keep a trace to what a viewer can open.
constexpr size_t kMostOfNamedTiles = size_t{1} << 19;
constexpr size_t kMostOfOneTile = size_t{1} << 16;
constexpr size_t kMostInstructions = size_t{1} << 19;
constexpr size_t kMostExchanges = size_t{1} << 17;

}  // namespace

RunDetails make_run_details(const TraceRequest& request, int chips, int tiles_per_chip) {
  const int count = chips * tiles_per_chip;
  RunDetails details{request};
  details.traffic.assign(chips, {kMostExchanges});
  details.tiles.assign(count, {.is_kept = !request.tiles});
  const auto keep = [&](int tile) -> TileDetails& {
    if (tile < 0 || tile >= count) {
      fail("there is no tile {} to trace: the tiles are 0 to {}", tile, count - 1);
    }
    details.tiles[tile].is_kept = true;
    return details.tiles[tile];
  };
  for (const int tile : request.tiles.value_or(std::vector<int>{})) keep(tile);
  if (request.instructions_of)
    keep(*request.instructions_of).instructions.capacity = kMostInstructions;

  const auto kept = std::ranges::count(details.tiles, true, &TileDetails::is_kept);
  const size_t room = request.tiles ? kMostOfNamedTiles : kMostToSampleFrom;
  for (TileDetails& tile : details.tiles) {
    if (!tile.is_kept) continue;
    tile.workers.capacity = tile.deliveries.capacity = std::min(room / kept, kMostOfOneTile);
  }
  return details;
}

}  // namespace ipusim
