#include "traces/profile.h"

#include <nlohmann/json.hpp>

namespace ipusim {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kProfileVersion = 1;

Json cycles_json(const CycleCounts& cycles) {
  return {{"total", cycles.total},
          {"compute", cycles.compute},
          {"exchange", cycles.exchange},
          {"sync", cycles.sync},
          {"host", cycles.host}};
}

Json ops_json(const RunRecord& record) {
  Json ops = Json::array();
  for (const OpRecord& op : record.ops) {
    ops.push_back({{"name", op.label.name},
                   {"type", op.label.type},
                   {"cycles", op.cycles},
                   {"flops", op.flops},
                   {"tiles", op.tiles},
                   {"plan", op.label.plan}});
  }
  return ops;
}

Json steps_json(const RunRecord& record) {
  Json steps = Json::array();
  for (const StepRecord& step : record.steps) {
    const int32_t op = step.label.op;
    steps.push_back({{"name", step.label.name},
                     {"kind", to_string(step.label.kind)},
                     {"op", op == StepLabel::kNoOp ? Json() : Json(record.ops[op].label.name)},
                     {"start", step.start},
                     {"cycles", step.cycles},
                     {"tiles", step.tiles},
                     {"count", step.count},
                     {"sync_cycles", step.sync_cycles},
                     {"longest_tile_cycles", step.longest_tile_cycles},
                     {"ipu", step.ipu},
                     {"link_bytes", step.link_bytes}});
  }
  return steps;
}

Json ipus_json(const RunRecord& record) {
  Json ipus = Json::array();
  for (const ChipRecord& chip : record.chips) {
    ipus.push_back({{"busy_cycles", chip.cycles.total},
                    {"idle_cycles", record.cycles.total - chip.cycles.total},
                    {"cycles", cycles_json(chip.cycles)},
                    {"link_bytes", chip.link_bytes}});
  }
  return ipus;
}

Json memory_json(const Executable& executable) {
  std::vector<uint32_t> peak_bytes;
  std::vector<size_t> code_bytes;
  for (const TileImage& image : executable.tiles) {
    peak_bytes.push_back(image.peak_bytes);
    size_t& code = code_bytes.emplace_back();
    for (const Segment& segment : image.segments) {
      const Blob& blob = executable.blobs[segment.blob];
      if (blob.is_code) code += blob.bytes.size();
    }
  }
  return {{"peak_tile_bytes", peak_bytes}, {"code_tile_bytes", code_bytes}};
}

Json tile_cycles_json(const RunRecord& record) {
  std::vector<int64_t> compute;
  std::vector<int64_t> exchange;
  for (const TileRecord& tile : record.tiles) {
    compute.push_back(tile.compute_cycles);
    exchange.push_back(tile.exchange_cycles);
  }
  return {{"compute", compute}, {"exchange", exchange}};
}

}  // namespace

std::string profile_json(const Executable& executable, const RunRecord& record) {
  const Json profile{{"format", "ipusim-profile"},
                     {"version", kProfileVersion},
                     {"target", Json::parse(to_json(executable.target))},
                     {"cycles", cycles_json(record.cycles)},
                     {"instructions", record.instructions},
                     {"flops", record.flops},
                     {"supersteps", record.supersteps},
                     {"link_bytes", record.link_bytes},
                     {"ipus", ipus_json(record)},
                     {"ops", ops_json(record)},
                     {"steps", steps_json(record)},
                     {"memory", memory_json(executable)},
                     {"tile_cycles", tile_cycles_json(record)}};
  return profile.dump(1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace ipusim
