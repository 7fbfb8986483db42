#include "traces/trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <span>
#include <utility>

#include "support/error.h"
#include "support/text.h"
#include "traces/trace_writer.h"

namespace ipusim {
namespace {

constexpr size_t kSampledTiles = 16;
constexpr int64_t kIdleRatio = 16;

int64_t busy_cycles(const TileRecord& tile) { return tile.compute_cycles + tile.exchange_cycles; }

/// Takes a tile number, and the spaces around it, from the front of `text`.
int take_tile(std::string_view& text, int tile_count) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  unsigned tile = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), tile);
  if (error != std::errc{}) fail("expected a tile number; write 'all', or a list such as 0-15,64");
  if (std::cmp_greater_equal(tile, tile_count)) {
    fail("there is no tile {}: the tiles are 0 to {}", tile, tile_count - 1);
  }
  text.remove_prefix(end - text.data());
  while (text.starts_with(' ')) text.remove_prefix(1);
  return static_cast<int>(tile);
}

std::vector<int> traced_tiles(const RunRecord& record) {
  const TraceRequest& request = record.details.request;
  std::vector<int> tiles = request.tiles ? *request.tiles : sample_tiles(record);
  if (request.instructions_of && !std::ranges::binary_search(tiles, *request.instructions_of)) {
    tiles.insert(std::ranges::upper_bound(tiles, *request.instructions_of),
                 *request.instructions_of);
  }
  return tiles;
}

/// The cycle up to which the trace has every event of each kind.
struct DetailEnds {
  int64_t workers, flows, instructions, fabric;
};

DetailEnds detail_ends(const RunRecord& record, std::span<const int> tiles) {
  const int64_t total = record.cycles.total;
  DetailEnds ends{total, total, total, total};
  if (record.details.tiles.empty()) return ends;
  for (const int tile : tiles) {
    const TileDetails& details = record.details.tiles[tile];
    ends.workers = std::min(ends.workers, details.workers.whole_until);
    ends.flows = std::min(ends.flows, details.deliveries.whole_until);
    ends.instructions = std::min(ends.instructions, details.instructions.whole_until);
  }
  for (const auto& log : record.details.traffic)
    ends.fabric = std::min(ends.fabric, log.whole_until);
  return ends;
}

}  // namespace

std::vector<int> sample_tiles(const RunRecord& record) {
  // Even an idle tile spends a few cycles on each barrier.
  const int64_t idle =
      busy_cycles(*std::ranges::max_element(record.tiles, {}, busy_cycles)) / kIdleRatio;
  std::vector<int> working;
  for (int tile = 0; tile < std::ssize(record.tiles); ++tile) {
    const bool is_candidate = record.details.tiles.empty() ? busy_cycles(record.tiles[tile]) > idle
                                                           : record.details.tiles[tile].is_kept;
    if (is_candidate || record.tiles.size() <= kSampledTiles) working.push_back(tile);
  }
  const auto highest = [&](auto measure) {
    return static_cast<int>(std::ranges::max_element(record.tiles, {}, measure) -
                            record.tiles.begin());
  };
  std::set<int> sample{highest(busy_cycles), highest(&TileRecord::compute_cycles),
                       highest(&TileRecord::critical_cycles)};
  const size_t chips = record.chips.size();
  for (size_t chip = 0; chips > 1 && chip < chips; ++chip) {
    const size_t size = record.tiles.size() / chips;
    const auto own = std::span(record.tiles).subspan(chip * size, size);
    const auto busiest = std::ranges::max_element(own, {}, busy_cycles);
    sample.insert(static_cast<int>(&*busiest - record.tiles.data()));
  }
  const size_t count = std::min(kSampledTiles, working.size());
  for (size_t i = 0; i < count; ++i) sample.insert(working[i * working.size() / count]);
  return {sample.begin(), sample.end()};
}

std::vector<int> parse_tile_list(std::string_view text, int tile_count) {
  if (text == "all") return parse_tile_list(fmt::format("0-{}", tile_count - 1), tile_count);
  std::set<int> tiles;
  while (true) {
    const int first = take_tile(text, tile_count);
    int last = first;
    if (text.starts_with('-')) {
      text.remove_prefix(1);
      last = take_tile(text, tile_count);
    }
    if (last < first) fail("the range {}-{} runs backwards", first, last);
    for (int tile = first; tile <= last; ++tile) tiles.insert(tile);
    if (text.empty()) return {tiles.begin(), tiles.end()};
    if (!text.starts_with(',')) fail("expected ',' or '-' at '{}'", text);
    text.remove_prefix(1);
  }
}

std::string trace_json(const Executable& executable, const RunRecord& record) {
  const std::vector<int> tiles = traced_tiles(record);
  TraceWriter writer(executable, record);
  for (int chip = 0; chip < executable.target.ipus; ++chip) writer.add_chip(chip);
  for (const int tile : tiles) writer.add_tile(tile);
  writer.add_flows(tiles);
  const DetailEnds ends = detail_ends(record, tiles);
  return std::move(writer).finish(
      fmt::format(R"("workers":{},"flows":{},"instructions":{},"fabric":{})", ends.workers,
                  ends.flows, ends.instructions, ends.fabric));
}

std::vector<std::string> trace_warnings(const RunRecord& record) {
  std::vector<std::string> warnings;
  const auto check = [&](std::string_view what, int64_t end, std::string_view advice = "") {
    if (end >= record.cycles.total) return;
    warnings.push_back(fmt::format("the trace is full: its {} end at cycle {} of {}{}", what,
                                   with_commas(end), with_commas(record.cycles.total), advice));
  };
  const DetailEnds ends = detail_ends(record, traced_tiles(record));
  const bool is_few = record.details.request.tiles && record.details.request.tiles->size() <= 8;
  const std::string_view advice = is_few ? "" : "; name a few tiles to leave more room for each";
  check("tile tracks", record.sliced_cycles);
  check("worker tracks", ends.workers, advice);
  check("flows", ends.flows, advice);
  check("instructions", ends.instructions);
  check("fabric counters", ends.fabric);
  return warnings;
}

}  // namespace ipusim
