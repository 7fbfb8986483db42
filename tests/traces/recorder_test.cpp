#include "traces/recorder.h"

#include <nlohmann/json.hpp>

#include "tests/catch.h"
#include "traces/profile.h"
#include "traces/trace.h"

namespace ipusim {
namespace {

enum Steps : uint32_t { kRead, kMove, kConv, kRelu };

Executable labelled_program(int tiles) {
  Executable program{with_tiles(load_target("mk2"), tiles)};
  program.tiles.resize(tiles);
  program.ops = {{"conv", "Conv"}, {"relu \"\xff\"", "Relu"}};
  program.steps = {{"read", StepKind::Host},
                   {"move", StepKind::Exchange, 0},
                   {"conv", StepKind::Compute, 0, 1000},
                   {"relu \xff", StepKind::Compute, 1, 10}};
  return program;
}

const StepRecord& step_named(const RunRecord& record, std::string_view name) {
  const auto found = std::ranges::find_if(
      record.steps, [&](const StepRecord& step) { return step.label.name.starts_with(name); });
  REQUIRE(found != record.steps.end());
  return *found;
}

/// cycle   0    10        110  120     150          300
/// tile 0  sync | read    | sync | move  | conv       |
/// tile 1  sync | read    | sync | move to 170 | relu to 200
/// tile 2  sync | waits   | sync | ends at 121
RunRecord small_run(const Executable& program) {
  Recorder recorder(program, true);
  ChipRecorder& chip = recorder.chip(0);
  for (const int tile : {0, 1}) chip.tile(tile).pass_mark(kRead, 0);
  for (const int tile : {0, 1, 2}) chip.tile(tile).arrive(0);
  chip.end_superstep(10);

  chip.end_host_transfer(110);
  for (const int tile : {0, 1}) chip.tile(tile).pass_mark(kMove, 110);
  for (const int tile : {0, 1, 2}) chip.tile(tile).arrive(110);
  chip.end_superstep(120);

  chip.tile(0).end_exchange(150);
  chip.tile(0).pass_mark(kConv, 150);
  chip.tile(0).arrive(300);
  chip.tile(1).end_exchange(170);
  chip.tile(1).pass_mark(kRelu, 170);
  chip.tile(1).arrive(200);
  chip.tile(2).arrive(121);
  return recorder.finish(77);
}

TEST_CASE("cycles follow the last tile to each barrier") {
  const RunRecord record = small_run(labelled_program(3));
  CHECK(record.cycles ==
        CycleCounts{.total = 300, .compute = 150, .exchange = 30, .sync = 20, .host = 100});
  CHECK(record.flops == 1010);
  CHECK(step_named(record, "read").tiles == 2);
  const StepRecord& move = step_named(record, "move");
  CHECK(move == StepRecord{move.label, kMove, 1, 120, 30, 10, 50, 2, 0, 0, 30 + 50});
  CHECK(record.ops[0] == OpRecord{{"conv", "Conv"}, 10 + 30 + 150, 1000, 2});
}

TEST_CASE("a step off the critical path is still listed") {
  const RunRecord record = small_run(labelled_program(3));
  const StepRecord& relu = step_named(record, "relu");
  CHECK(relu == StepRecord{relu.label, kRelu, 1, 170, 0, 0, 30, 1, 0, 0, 30});
  CHECK(record.ops[1].tiles == 1);
}

TEST_CASE("a program with no marks gets unmarked steps") {
  const Executable program = labelled_program(2);
  Recorder recorder(program, false);
  ChipRecorder& chip = recorder.chip(0);
  chip.tile(0).arrive(5);
  chip.tile(1).arrive(8);
  chip.end_superstep(20);
  chip.tile(0).end_exchange(50);
  chip.tile(0).arrive(60);
  const RunRecord record = recorder.finish(0);
  CHECK(record.cycles == CycleCounts{60, 18, 30, 12, 0});
  CHECK(step_named(record, "unmarked compute").cycles == 18);
  CHECK(step_named(record, "unmarked exchange").cycles == 30);
  CHECK(record.chips[0].path.empty());
}

TEST_CASE("a step in a loop is one entry") {
  constexpr int64_t kTrips = 10'000;
  const bool with_barriers = GENERATE(false, true);
  const Executable program = labelled_program(1);
  Recorder recorder(program, true);
  ChipRecorder& chip = recorder.chip(0);
  for (int64_t cycle = 0; cycle < 10 * kTrips; cycle += 10) {
    chip.tile(0).pass_mark(kConv, cycle);
    chip.tile(0).pass_mark(kRelu, cycle + 7);
    if (!with_barriers) continue;
    chip.tile(0).arrive(cycle + 10);
    chip.end_superstep(cycle + 10);
  }
  chip.tile(0).arrive(10 * kTrips);
  const RunRecord record = recorder.finish(0);
  REQUIRE(record.steps.size() == 2);
  CHECK(record.steps[0].count == kTrips);
  CHECK(record.steps[0].cycles == 7 * kTrips);
  CHECK(record.steps[1].cycles == 3 * kTrips);
  CHECK(record.flops == 1010 * kTrips);
  CHECK(record.sliced_cycles == (with_barriers ? 10 * kTrips : 0));
}

TEST_CASE("slices are capped, and the critical path outlasts the tiles") {
  constexpr int kTiles = 1024;
  const Executable program = labelled_program(kTiles);
  Recorder recorder(program, true);
  ChipRecorder& chip = recorder.chip(0);
  for (int64_t cycle = 0; cycle < 2 * 3000; cycle += 2) {
    for (int tile = 0; tile < kTiles; ++tile) chip.tile(tile).arrive(cycle + 1);
    chip.end_superstep(cycle + 2);
  }
  const RunRecord record = recorder.finish(0);
  CHECK(record.sliced_cycles == (1 << 22) / kTiles);  // each slice is one cycle
  CHECK(record.chips[0].path.size() == 6000);
}

TEST_CASE("the trace and the profile are JSON whatever the names") {
  const Executable program = labelled_program(3);
  const RunRecord record = small_run(program);
  const auto profile = nlohmann::json::parse(profile_json(program, record));
  CHECK(profile["ops"][1]["name"] == "relu \"\uFFFD\"");

  const auto trace = nlohmann::json::parse(trace_json(program, record));
  std::vector<int64_t> track_ends(4);
  for (const auto& event : trace["traceEvents"]) {
    if (event["ph"] != "X") continue;
    int64_t& end = track_ends.at(event["tid"]);
    CHECK(event["args"]["start_cycle"] == end);
    end += event["args"]["cycles"].get<int64_t>();
  }
  CHECK(track_ends == std::vector<int64_t>(4, 300));
}

TEST_CASE("the sample of tiles includes the slowest") {
  RunRecord record;
  record.tiles.assign(1472, {.compute_cycles = 10});
  record.tiles[1001].compute_cycles = 11;
  record.tiles[77].critical_cycles = 5;
  const std::vector<int> sample = sample_tiles(record);
  CHECK(sample.size() == 18);
  CHECK(std::ranges::count(sample, 1001) + std::ranges::count(sample, 77) == 2);
}

TEST_CASE("tile lists") {
  CHECK(parse_tile_list("all", 3) == std::vector{0, 1, 2});
  CHECK(parse_tile_list("5, 1-3,2", 6) == std::vector{1, 2, 3, 5});
  for (const char* bad : {"", "6", "3-1", "1,", "-1", "1-", "x", "1;2", "99999999999"}) {
    CHECK_THROWS(parse_tile_list(bad, 6));
  }
}

}  // namespace
}  // namespace ipusim
