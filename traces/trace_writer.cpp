#include "traces/trace_writer.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "isa/disassembler.h"

namespace ipusim {
namespace {

constexpr int kTraceVersion = 1;
constexpr int kProgramTrack = 0;

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true,
                                   nlohmann::json::error_handler_t::replace);
}

/// The codelet's name, if `entry` is the start of one.
std::string entry_name(const Executable& executable, int tile, uint32_t entry) {
  const std::vector<Segment>& segments = executable.tiles[tile].segments;
  const auto after = std::ranges::upper_bound(segments, entry, {}, &Segment::address);
  if (after == segments.begin() || executable.blobs[after[-1].blob].name.empty()) {
    return fmt::format("{:#x}", entry);
  }
  const std::string& name = executable.blobs[after[-1].blob].name;
  const uint32_t offset = entry - after[-1].address;
  return offset == 0 ? name : fmt::format("{}+{:#x}", name, offset);
}

std::string instruction_text(const IssuedInstruction& issued) {
  const auto text = [&](int half) {
    return format_instruction(decode(issued.words[half]).value());
  };
  return issued.words[1] == 0 ? text(0) : fmt::format("{{ {}; {} }}", text(0), text(1));
}

/// For each of the executable's steps; null for control, which holds nothing of its own. Names may
/// repeat, so this goes by position. A chip's steps are one for all its control flow, and then the
/// others of its plan, in order.
std::vector<const StepMemoryUse*> memory_of_steps(const Executable& executable) {
  std::vector<const StepMemoryUse*> uses;
  for (const MemoryPlan& plan : executable.memory_plans) {
    uses.push_back(nullptr);
    for (const StepMemoryUse& use : plan.steps) {
      if (use.name != "control") uses.push_back(&use);
    }
  }
  return uses;
}

}  // namespace

TraceWriter::TraceWriter(const Executable& executable, const RunRecord& record)
    : executable_(executable), target_(executable.target), record_(record) {
  for (const StepRecord& step : record.steps) {
    const StepLabel& label = step.label;
    std::string op;
    if (label.op != StepLabel::kNoOp)
      op = ",\"op\":" + json_string(record.ops[label.op].label.name);
    captions_.push_back({json_string(label.name), to_string(label.kind), op});
  }
}

void TraceWriter::add_chip(int chip) {
  event(R"("name":"process_name","ph":"M","ts":0,"pid":{0},"tid":0,"args":{{"name":"IPU {0}"}})",
        chip);
  name_track({chip, kProgramTrack}, 0, "program");
  add_steps({chip, kProgramTrack}, record_.chips.at(chip).path);
  if (!record_.details.traffic.empty()) add_fabric_counter(chip);
  add_memory_counter(chip);
}

void TraceWriter::add_tile(int tile) {
  name_track(tile_track(tile), 1 + tile * (target_.workers + 2), fmt::format("tile {}", tile));
  add_steps(tile_track(tile), record_.tiles.at(tile).slices);
  if (record_.details.tiles.empty()) return;
  for (int worker = IssuedInstruction::kSupervisor; worker < target_.workers; ++worker) {
    add_thread(tile, worker);
  }
}

void TraceWriter::add_flows(std::span<const int> tiles) {
  if (record_.details.tiles.empty()) return;
  int64_t id = 0;
  for (const int tile : tiles) {
    for (const Delivery& delivery : record_.details.tiles[tile].deliveries.events) {
      // An arrow needs a slice at each end.
      if (delivery.start >= record_.sliced_cycles) continue;
      if (!std::ranges::binary_search(tiles, delivery.sender)) continue;
      ++id;
      const auto add_end = [&](std::string_view phase, Track track, int64_t cycle) {
        event(R"("name":"transfer","cat":"flow",{},"id":{},"ts":{},"pid":{},"tid":{},)"
              R"("args":{{"bytes":{},"cycle":{}}})",
              phase, id, microseconds(cycle), track.chip, track.id, delivery.bytes, cycle);
      };
      add_end(R"("ph":"s")", tile_track(delivery.sender), delivery.start);
      add_end(R"("ph":"f","bp":"e")", tile_track(tile), delivery.start + delivery.latency);
    }
  }
}

std::string TraceWriter::finish(std::string_view detail_ends) && {
  fmt::format_to(std::back_inserter(text_),
                 "\n],\n"
                 R"("displayTimeUnit":"ns","otherData":{{"format":"ipusim-trace","version":{},)"
                 R"("target":{},"clock_hz":{},"total_cycles":{},"traced_cycles":{},)"
                 R"("detail_cycles":{{{}}}}}}})"
                 "\n",
                 kTraceVersion, json_string(target_.name), target_.clock_hz, record_.cycles.total,
                 record_.sliced_cycles, detail_ends);
  return std::move(text_);
}

void TraceWriter::name_track(Track track, int position, std::string_view name) {
  event(R"("name":"thread_name","ph":"M","ts":0,"pid":{},"tid":{},"args":{{"name":"{}"}})",
        track.chip, track.id, name);
  event(
      R"("name":"thread_sort_index","ph":"M","ts":0,"pid":{},"tid":{},"args":{{"sort_index":{}}})",
      track.chip, track.id, position);
}

void TraceWriter::add_steps(Track track, std::span<const Slice> slices) {
  const Caption sync{track.id == kProgramTrack ? R"("sync")" : R"("sync wait")", "sync"};
  const Caption idle{R"("wait for other IPUs")", "sync"};
  for (const Slice& slice : slices) {
    const Caption& caption = slice.step == Slice::kSync   ? sync
                             : slice.step == Slice::kIdle ? idle
                                                          : captions_[slice.step];
    add_slice(track, caption, slice.start, slice.cycles);
  }
}

/// A thread that has nothing to show gets no track.
void TraceWriter::add_thread(int tile, int worker) {
  const TileDetails& details = record_.details.tiles[tile];
  const auto is_own = [&](const auto& event) { return event.worker == worker; };
  if (std::ranges::none_of(details.workers.events, is_own) &&
      std::ranges::none_of(details.instructions.events, is_own)) {
    return;
  }
  const int position = 1 + tile * (target_.workers + 2) + worker + 2;
  const Track track{target_.ipu_of(tile), target_.total_tiles() + position};
  name_track(track, position,
             worker == IssuedInstruction::kSupervisor
                 ? fmt::format("tile {} supervisor", tile)
                 : fmt::format("tile {} worker {}", tile, worker));
  for (const WorkerSpan& span : details.workers.events) {
    if (!is_own(span)) continue;
    add_slice(track, {json_string(entry_name(executable_, tile, span.entry)), "worker"}, span.start,
              span.cycles);
  }
  for (const IssuedInstruction& issued : details.instructions.events) {
    if (!is_own(issued)) continue;
    const Caption caption{json_string(instruction_text(issued)), "instruction",
                          fmt::format(R"(,"pc":"{:#x}")", issued.pc)};
    add_slice(track, caption, issued.start, issued.cycles);
  }
}

void TraceWriter::add_fabric_counter(int chip) {
  const auto set = [&](int64_t cycle, int64_t sent, int64_t received) {
    event(R"("name":"fabric","ph":"C","ts":{},"pid":{},"tid":0,)"
          R"("args":{{"bytes_sent":{},"bytes_received":{}}})",
          microseconds(cycle), chip, sent, received);
  };
  set(0, 0, 0);
  for (const FabricTraffic& traffic : record_.details.traffic[chip].events) {
    set(traffic.start, traffic.bytes_sent, traffic.bytes_received);
    set(traffic.end, 0, 0);
  }
}

void TraceWriter::add_memory_counter(int chip) {
  const std::vector<const StepMemoryUse*> uses = memory_of_steps(executable_);
  for (const Slice& slice : record_.chips.at(chip).path) {
    if (slice.step < 0) continue;
    const uint32_t step = record_.steps[slice.step].index;
    if (step >= uses.size() || uses[step] == nullptr) continue;
    event(R"("name":"memory","ph":"C","ts":{},"pid":{},"tid":0,)"
          R"("args":{{"chip_bytes":{},"fullest_tile_bytes":{}}})",
          microseconds(slice.start), chip, uses[step]->chip_bytes, uses[step]->most_tile_bytes);
  }
}

void TraceWriter::add_slice(Track track, const Caption& caption, int64_t start, int64_t cycles) {
  const double duration = nanoseconds(start + cycles) - nanoseconds(start);
  event(R"("name":{},"cat":"{}","ph":"X","ts":{},"dur":{},"pid":{},"tid":{},)"
        R"("args":{{"cycles":{},"start_cycle":{}{}}})",
        caption.name, caption.category, microseconds(start), duration / 1e3, track.chip, track.id,
        cycles, start, caption.more_args);
}

/// Viewers keep whole nanoseconds, and would see finer slices as overlapping.
double TraceWriter::nanoseconds(int64_t cycle) const {
  return std::round(static_cast<double>(cycle) * 1e9 / target_.clock_hz);
}

}  // namespace ipusim
