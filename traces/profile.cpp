#include "traces/profile.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "isa/floorplan.h"

namespace ipusim {
namespace {

using Json = nlohmann::ordered_json;

// An AMP unit does four f16 multiply-adds in a cycle, or one in f32.
constexpr int kF16FlopsPerUnit = 8;
constexpr int kF32FlopsPerUnit = 2;

/// One field of each record.
template <typename Record, typename Field>
Json column(const std::vector<Record>& records, Field Record::* field) {
  Json values = Json::array();
  for (const Record& record : records) values.push_back(record.*field);
  return values;
}

Json cycles_json(const CycleCounts& cycles) {
  return {{"total", cycles.total},
          {"compute", cycles.compute},
          {"exchange", cycles.exchange},
          {"sync", cycles.sync},
          {"host", cycles.host}};
}

Json ops_json(const RunRecord& record) {
  std::vector<int64_t> exchanged(record.ops.size());
  for (const StepRecord& step : record.steps) {
    if (step.label.op == StepLabel::kNoOp || step.label.kind != StepKind::Exchange) continue;
    int64_t& bytes = exchanged[step.label.op];
    bytes = add_claim(add_claim(bytes, step.link_bytes), step.label.bytes, step.count);
  }
  Json ops = Json::array();
  for (const OpRecord& op : record.ops) {
    ops.push_back({{"name", op.label.name},
                   {"type", op.label.type},
                   {"cycles", op.cycles},
                   {"flops", op.flops},
                   {"tiles", op.tiles},
                   {"plan", op.label.plan},
                   {"exchanged_bytes", exchanged[ops.size()]},
                   {"precision", op.label.reads_f16 ? "f16" : "f32"}});
  }
  return ops;
}

Json steps_json(const RunRecord& record) {
  Json steps = Json::array();
  for (const StepRecord& step : record.steps) {
    const int32_t op = step.label.op;
    Json codelets = Json::array();
    for (const auto& [name, vertices] : step.label.codelets) {
      codelets.push_back({{"name", name}, {"vertices", vertices}});
    }
    steps.push_back({{"name", step.label.name},
                     {"kind", to_string(step.label.kind)},
                     {"op", op == StepLabel::kNoOp ? Json() : Json(record.ops[op].label.name)},
                     {"op_index", op == StepLabel::kNoOp ? Json() : Json(op)},
                     {"start", step.start},
                     {"cycles", step.cycles},
                     {"tiles", step.tiles},
                     {"count", step.count},
                     {"sync_cycles", step.sync_cycles},
                     {"longest_tile_cycles", step.longest_tile_cycles},
                     {"all_tile_cycles", step.all_tile_cycles},
                     {"ipu", step.ipu},
                     {"link_bytes", step.link_bytes},
                     {"bytes", add_claim(0, step.label.bytes, step.count)},
                     {"codelets", std::move(codelets)}});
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

Json plan_json(const MemoryPlan& plan) {
  Json largest = Json::array();
  for (const TileMemoryUse& tile : plan.tiles) {
    Json& pairs = largest.emplace_back(Json::array());
    for (const LiveBytes& live : tile.largest) pairs.push_back({live.name, live.bytes});
  }
  Json variables = Json::array();
  for (const LiveBytes& live : plan.fullest_tile_variables) {
    variables.push_back({{"name", live.name},
                         {"bytes", live.bytes},
                         {"first_step", live.first_step},
                         {"last_step", live.last_step}});
  }
  return {{"names", plan.names},
          {"steps",
           {{"names", column(plan.steps, &StepMemoryUse::name)},
            {"chip_bytes", column(plan.steps, &StepMemoryUse::chip_bytes)},
            {"most_tile_bytes", column(plan.steps, &StepMemoryUse::most_tile_bytes)}}},
          {"tiles",
           {{"variable_bytes", column(plan.tiles, &TileMemoryUse::variable_bytes)},
            {"gap_bytes", column(plan.tiles, &TileMemoryUse::gap_bytes)},
            {"code_bytes", column(plan.tiles, &TileMemoryUse::code_bytes)},
            {"state_bytes", column(plan.tiles, &TileMemoryUse::state_bytes)},
            {"peak_step", column(plan.tiles, &TileMemoryUse::peak_step)},
            {"largest", std::move(largest)}}},
          {"fullest_tile", plan.fullest_tile},
          {"fullest_tile_variables", std::move(variables)}};
}

Json plans_json(const std::vector<MemoryPlan>& plans) {
  Json list = Json::array();
  for (const MemoryPlan& plan : plans) list.push_back(plan_json(plan));
  return list;
}

Json memory_json(const Executable& executable) {
  return {{"peak_tile_bytes", column(executable.tiles, &TileImage::peak_bytes)},
          {"code_tile_bytes", executable.code_bytes()},
          {"plans", plans_json(executable.memory_plans)}};
}

Json floorplan_json(const Target& target) {
  std::vector<TilePlace> places;
  places.reserve(target.tiles);
  for (int tile = 0; tile < target.tiles; ++tile) places.push_back(place_of_tile(target, tile));
  return {{"tile_columns", column(places, &TilePlace::column)},
          {"tile_rows", column(places, &TilePlace::row)}};
}

Json timeline_json(const Timeline& timeline) {
  using Row = TimelineSuperstep::Row;
  Json supersteps = Json::array();
  for (const TimelineSuperstep& superstep : timeline.supersteps) {
    supersteps.push_back({{"start", superstep.start},
                          {"host_end", superstep.host_end},
                          {"arrival", superstep.arrival},
                          {"last_chip", superstep.last_chip},
                          {"release", superstep.release},
                          {"critical_tile", superstep.critical_tile},
                          {"compute_cycles", superstep.compute_cycles},
                          {"exchange_cycles", superstep.exchange_cycles},
                          {"exchange_ends", column(superstep.rows, &Row::exchange_end)},
                          {"arrivals", column(superstep.rows, &Row::arrival)}});
  }
  return {{"tiles_per_row", timeline.tiles_per_row},
          {"is_whole", timeline.is_whole},
          {"supersteps", std::move(supersteps)},
          {"path",
           {{"starts", column(timeline.path, &Slice::start)},
            {"cycles", column(timeline.path, &Slice::cycles)},
            {"steps", column(timeline.path, &Slice::step)}}}};
}

/// Only the outer two levels get lines of their own: a line for each number would triple the file.
void print(const Json& value, int depth, std::string& text) {
  if (depth == 2 || !value.is_structured() || value.empty()) {
    text += value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
    return;
  }
  const std::string indent(depth, ' ');
  char before = value.is_object() ? '{' : '[';
  for (const auto& item : value.items()) {
    text += fmt::format("{}\n{} ", std::exchange(before, ','), indent);
    if (value.is_object()) text += fmt::format(R"("{}": )", item.key());
    print(item.value(), depth + 1, text);
  }
  text += fmt::format("\n{}{}", indent, value.is_object() ? '}' : ']');
}

std::string to_text(const Json& profile) {
  std::string text;
  print(profile, 0, text);
  return text + '\n';
}

}  // namespace

std::string profile_json(const Executable& executable, const RunRecord& record) {
  const Target& target = executable.target;
  Json timelines = Json::array();
  for (const ChipRecord& chip : record.chips) timelines.push_back(timeline_json(chip.timeline));
  return to_text({{"format", kProfileFormat},
                  {"version", kProfileVersion},
                  {"target", Json::parse(to_json(target))},
                  {"cycles", cycles_json(record.cycles)},
                  {"instructions", record.instructions},
                  {"flops", record.flops},
                  {"supersteps", record.supersteps},
                  {"link_bytes", record.link_bytes},
                  {"peak_flops_per_tile_cycle",
                   {{"f16", kF16FlopsPerUnit * target.amp_units},
                    {"f32", kF32FlopsPerUnit * target.amp_units}}},
                  {"ipus", ipus_json(record)},
                  {"ops", ops_json(record)},
                  {"steps", steps_json(record)},
                  {"memory", memory_json(executable)},
                  {"tile_cycles",
                   {{"compute", column(record.tiles, &TileRecord::compute_cycles)},
                    {"exchange", column(record.tiles, &TileRecord::exchange_cycles)}}},
                  {"floorplan", floorplan_json(target)},
                  {"timelines", std::move(timelines)}});
}

std::string memory_profile_json(const Target& target, const std::vector<MemoryPlan>& plans,
                                std::string_view failure) {
  std::vector<int64_t> needed;
  for (const MemoryPlan& plan : plans) {
    // Gaps count only where they may be why a tile is too full.
    for (const TileMemoryUse& tile : plan.tiles) {
      needed.push_back(failure.empty() ? tile.used_bytes() : tile.needed_bytes());
    }
  }
  return to_text({{"target", Json::parse(to_json(target))},
                  {"does_not_fit", failure},
                  {"memory", {{"peak_tile_bytes", needed}, {"plans", plans_json(plans)}}},
                  {"floorplan", floorplan_json(target)}});
}

}  // namespace ipusim
