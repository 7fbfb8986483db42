#include "traces/trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iterator>
#include <nlohmann/json.hpp>
#include <set>

#include "support/error.h"

namespace ipusim {
namespace {

constexpr int kTraceVersion = 1;
constexpr size_t kSampledTiles = 16;
constexpr int64_t kIdleRatio = 16;
constexpr int kProgramTrack = 0;  ///< tile n is track n + 1

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true,
                                   nlohmann::json::error_handler_t::replace);
}

int64_t busy_cycles(const TileRecord& tile) { return tile.compute_cycles + tile.exchange_cycles; }

/// Events are many, so they are written as text and never held as a tree.
class TraceWriter {
 public:
  TraceWriter(const Target& target, const RunRecord& record) : target_(target), record_(record) {
    for (const StepRecord& step : record.steps) {
      const StepLabel& label = step.label;
      std::string op;
      if (label.op != StepLabel::kNoOp)
        op = ",\"op\":" + json_string(record.ops[label.op].label.name);
      captions_.push_back({json_string(label.name), to_string(label.kind), op});
    }
  }

  void add_chip(int chip) {
    event(R"("name":"process_name","ph":"M","ts":0,"pid":{0},"tid":0,"args":{{"name":"IPU {0}"}})",
          chip);
  }

  void add_track(int chip, int track, std::string_view name, std::span<const Slice> slices) {
    event(R"("name":"thread_name","ph":"M","ts":0,"pid":{},"tid":{},"args":{{"name":"{}"}})", chip,
          track, name);
    event(
        R"("name":"thread_sort_index","ph":"M","ts":0,"pid":{0},"tid":{1},"args":{{"sort_index":{1}}})",
        chip, track);
    const Caption sync{track == kProgramTrack ? R"("sync")" : R"("sync wait")", "sync"};
    const Caption idle{R"("wait for other IPUs")", "sync"};
    for (const Slice& slice : slices) {
      const Caption& caption = slice.step == Slice::kSync   ? sync
                               : slice.step == Slice::kIdle ? idle
                                                            : captions_[slice.step];
      const double start = nanoseconds(slice.start);
      const double duration = nanoseconds(slice.start + slice.cycles) - start;
      event(R"("name":{},"cat":"{}","ph":"X","ts":{},"dur":{},"pid":{},"tid":{},)"
            R"("args":{{"cycles":{},"start_cycle":{}{}}})",
            caption.name, caption.category, start / 1e3, duration / 1e3, chip, track, slice.cycles,
            slice.start, caption.op);
    }
  }

  std::string finish() && {
    fmt::format_to(std::back_inserter(text_),
                   "\n],\n"
                   R"("displayTimeUnit":"ns","otherData":{{"format":"ipusim-trace","version":{},)"
                   R"("target":{},"clock_hz":{},"total_cycles":{},"traced_cycles":{}}}}})"
                   "\n",
                   kTraceVersion, json_string(target_.name), target_.clock_hz, record_.cycles.total,
                   record_.sliced_cycles);
    return std::move(text_);
  }

 private:
  /// Ready to go into an event.
  struct Caption {
    std::string name;
    std::string_view category;
    std::string op;
  };

  /// Viewers keep whole nanoseconds, and would see finer slices as overlapping.
  double nanoseconds(int64_t cycle) const {
    return std::round(static_cast<double>(cycle) * 1e9 / target_.clock_hz);
  }

  template <typename... Args>
  void event(fmt::format_string<Args...> fields, Args&&... args) {
    text_ += text_.back() == '[' ? "\n{" : ",\n{";
    fmt::format_to(std::back_inserter(text_), fields, std::forward<Args>(args)...);
    text_ += '}';
  }

  const Target& target_;
  const RunRecord& record_;
  std::vector<Caption> captions_;
  std::string text_ = R"({"traceEvents":[)";
};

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

}  // namespace

std::vector<int> sample_tiles(const RunRecord& record) {
  // Even an idle tile spends a few cycles on each barrier.
  const int64_t idle =
      busy_cycles(*std::ranges::max_element(record.tiles, {}, busy_cycles)) / kIdleRatio;
  std::vector<int> working;
  for (int tile = 0; tile < std::ssize(record.tiles); ++tile) {
    if (busy_cycles(record.tiles[tile]) > idle || record.tiles.size() <= kSampledTiles)
      working.push_back(tile);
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

std::string trace_json(const Target& target, const RunRecord& record, std::span<const int> tiles) {
  TraceWriter writer(target, record);
  for (int chip = 0; chip < target.ipus; ++chip) {
    writer.add_chip(chip);
    writer.add_track(chip, kProgramTrack, "program", record.chips.at(chip).path);
  }
  for (const int tile : tiles) {
    writer.add_track(target.ipu_of(tile), tile + 1, fmt::format("tile {}", tile),
                     record.tiles.at(tile).slices);
  }
  return std::move(writer).finish();
}

}  // namespace ipusim
