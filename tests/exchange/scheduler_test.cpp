#include "exchange/scheduler.h"

#include <cstring>
#include <functional>
#include <memory>

#include "exchange/pairing.h"
#include "isa/assembler.h"
#include "sim/device.h"
#include "support/error.h"
#include "tests/catch.h"
#include "tests/exchange/plans.h"

using namespace ipusim;

namespace {

Target machine(int tiles, int bytes_per_cycle = 4, const char* preset = "mk2") {
  Target target = with_tiles(load_target(preset), tiles);
  target.exchange_bytes_per_cycle = bytes_per_cycle;
  return target;
}

/// Each tile runs `sync internal`, its exchange code and `exitz`. The variable "memory" holds
/// `words` words of each tile.
std::shared_ptr<Executable> program_of(const Target& target, const ExchangeSchedule& schedule,
                                       int64_t words) {
  auto program = std::make_shared<Executable>(assemble("sync internal\nexitz $m15", target, "t.s"));
  const Blob frame = program->blobs[0];
  HostMapping memory = {"memory", {DType::U32, {target.tiles, words}}, DType::U32};
  for (uint32_t tile = 0; tile < program->tiles.size(); ++tile) {
    Blob blob = frame;
    const auto code = std::as_bytes(std::span(schedule.code[tile]));
    blob.bytes.insert(blob.bytes.begin() + 4, code.begin(), code.end());
    program->tiles[tile].segments[0].blob = static_cast<uint32_t>(program->blobs.size());
    program->blobs.push_back(std::move(blob));
    memory.blocks.push_back({tile, target.interleaved_base, tile * words, {{words, 1, 1}}});
  }
  program->variables.push_back(std::move(memory));
  return program;
}

/// Runs the schedule on the fabric, and compares all memory with what the plan asks for.
void check_on_fabric(const Target& target, const ExchangePlan& plan) {
  const auto word_at = [&](uint32_t address) { return (address - target.interleaved_base) / 4; };
  int64_t words = 1;
  for (const WordRun& run : plan.runs) {
    words = std::max<int64_t>(words, word_at(run.address) + run.words + 2);
  }
  const auto places = [&](const Message::End& end) {
    std::vector<uint32_t> list;
    for (const WordRun& run : std::span(plan.runs).subspan(end.first_run, end.run_count)) {
      for (uint32_t i = 0; i < run.words; ++i) {
        list.push_back(end.tile * words + word_at(run.address) + i);
      }
    }
    return list;
  };
  HostTensor before = HostTensor::zeros({DType::U32, {target.tiles, words}});
  uint32_t place = 0;
  for (uint32_t& word : before.as<uint32_t>()) word = place++;
  HostTensor expected = before;
  const std::span<uint32_t> expected_words = expected.as<uint32_t>();
  for (const Message& message : plan.messages) {
    const std::vector<uint32_t> from = places(message.sender);
    for (const Message::End& receiver : message.receivers) {
      const std::vector<uint32_t> to = places(receiver);
      for (size_t i = 0; i < to.size(); ++i) expected_words[to[i]] = from[i];
    }
  }

  const ExchangeSchedule schedule = schedule_exchange(target, plan);
  Device device(program_of(target, schedule, words));
  device.write_variable("memory", before);
  const RunRecord record = device.run({}).record;
  const HostTensor after = device.read_variable("memory");
  REQUIRE(std::memcmp(after.bytes.data(), expected.bytes.data(), after.bytes.size()) == 0);
  REQUIRE(record.cycles.total == 1 + target.sync_cycles + schedule.cycles + 1);
}

}  // namespace

TEST_CASE("random plans arrive intact") {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const auto one_of = [&](std::vector<int> values) { return values[random() % values.size()]; };
    const int tiles = one_of({2, 3, 4, 7, 30, 64, 200});
    Target target = machine(tiles, one_of({4, 4, 4, 8, 16, 256, 2, 1}), seed % 3 ? "mk2" : "mk1");
    target.multiplexer_lead = one_of({52, 52, 52, 0, 1, 7});
    PlanBuilder builder(target, seed);
    for (int round = 0; round < 3; ++round) {
      builder.scatter(1, one_of({0, 0, 1, 2, 6, 100}));
      const int messages = one_of({1, 3, 10}) * std::min(tiles, 5);
      const int widest = one_of({1, 1, 3, 20});
      add_random(builder, messages, widest, one_of({1, 4, 60, 250}));
    }
    CAPTURE(seed);
    check_on_fabric(target, builder.plan);
  }
}

TEST_CASE("random plans for pairs arrive intact") {
  int widened = 0;
  for (uint32_t seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto one_of = [&](std::vector<int> values) { return values[random() % values.size()]; };
    Target target = machine(one_of({4, 7, 30, 101}), one_of({4, 4, 4, 8, 256, 2, 1}));
    target.multiplexer_lead = one_of({52, 52, 0, 7});
    PlanBuilder builder(target, seed);
    builder.scatter(1, one_of({0, 0, 1, 3, 50}));
    const int longest = one_of({2, 30, 300});
    for (int message = one_of({3, 30}); message > 0; --message) {
      const uint32_t first = builder.pick(0, target.tiles - 2);
      const uint32_t count = builder.pick(1, std::min(9U, target.tiles - first));
      builder.add(builder.pick(0, target.tiles - 1), tile_range(first, count),
                  builder.pick(1, longest));
    }
    // Double every run, so that nearly all are whole 64-bit words.
    for (WordRun& run : builder.plan.runs) {
      run = {2 * run.address - target.interleaved_base, 2 * run.words};
    }
    builder.plan.runs.back().address += 4;
    widened += with_wide_messages(target, builder.plan).has_value();
    CAPTURE(seed);
    check_on_fabric(target, builder.plan);
  }
  CHECK(widened > 80);
}

TEST_CASE("a pair takes the same aligned words at twice the rate") {
  const Target target = machine(8);
  const auto cycles = [&](const std::vector<uint32_t>& receivers, uint32_t shift) {
    const auto cycles_for = [&](uint32_t words) {
      PlanBuilder builder(target);
      builder.add(0, receivers, words);
      builder.plan.runs.back().address += shift;
      return schedule_exchange(target, builder.plan).cycles;
    };
    return cycles_for(3000) - cycles_for(1000);
  };
  CHECK(cycles({2, 3}, 0) == 1000);
  CHECK(cycles({2, 3}, 4) == 2000);
  CHECK(cycles({3, 4}, 0) == 2000);
  CHECK(cycles({2, 3, 4, 5}, 0) == 1000);
  CHECK(cycles({2, 3, 4}, 0) == 2000);
}

TEST_CASE("long messages arrive intact, whole or in parts") {
  const Target target = machine(12, GENERATE(1, 4, 8));
  PlanBuilder builder(target);
  builder.add(0, {5}, 20000);
  add_random(builder, 40, 3, 4000);
  check_on_fabric(target, builder.plan);
}

TEST_CASE("a whole chip exchanges intact") {
  const Target target = machine(1472);
  PlanBuilder builder(target);
  add_gather(builder, 700, 1);
  add_halos(builder, 32, 20);
  add_all_to_all(builder, 8, 184, 3);
  builder.scatter(1, 9);
  for (const uint32_t sender : {3, 800, 1471}) builder.add(sender, tile_range(0, 1472), 30);
  check_on_fabric(target, builder.plan);
}

TEST_CASE("delays longer than one instruction are split") {
  Target target = machine(4, 1);
  target.exchange_latency = 100000;
  PlanBuilder builder(target);
  builder.add(0, {1}, 100000);
  check_on_fabric(target, builder.plan);
}

TEST_CASE("tiles with nothing to do get no code") {
  const Target target = machine(4);
  PlanBuilder builder(target);
  CHECK(schedule_exchange(target, builder.plan).cycles == 0);
  builder.add(0, {1}, 8);
  builder.add(2, {3}, 0);
  const ExchangeSchedule schedule = schedule_exchange(target, builder.plan);
  CHECK(schedule.code[0].size() == 3);  // delay, send, sync
  CHECK(schedule.code[1].size() == 4);  // delayxpic, delaypic, delay, sync
  CHECK(schedule.code[2].empty());
  CHECK(schedule.code[3].empty());
}

TEST_CASE("a gather into one array costs an instruction and a cycle for each sender") {
  const Target target = machine(1472);
  PlanBuilder builder(target);
  add_gather(builder, 0, 1);
  const ExchangeSchedule schedule = schedule_exchange(target, builder.plan);
  CHECK(schedule.code[0].size() <= 1471 + 4);
  CHECK(schedule.cycles <= 1471 + 60);
}

TEST_CASE("schedules come close to the bound of the busiest tile") {
  using Fill = std::function<void(PlanBuilder&)>;
  const auto [percent, fill] = GENERATE(table<int, Fill>({
      {102, [](PlanBuilder& b) { add_all_to_all(b, 8, 1, 2000); }},
      {105, [](PlanBuilder& b) { add_all_to_all(b, 32, 46, 32); }},
      {105, [](PlanBuilder& b) { add_grid_multicasts(b, 32, 200, 200); }},
      {125, [](PlanBuilder& b) { add_halos(b, 32, 400); }},
      {105, [](PlanBuilder& b) { add_random(b, 20000, 4, 400); }},
  }));
  const Target target = machine(1472);
  PlanBuilder builder(target);
  fill(builder);
  const ExchangeSchedule schedule = schedule_exchange(target, builder.plan);
  const int64_t bound =
      busiest_port_cycles(target, with_wide_messages(target, builder.plan).value_or(builder.plan));
  const int longest_latency = 165;
  CHECK(schedule.cycles > bound);
  CHECK(schedule.cycles <= (bound + longest_latency) * percent / 100);
  CHECK(schedule.code == schedule_exchange(target, builder.plan).code);
}

TEST_CASE("one word and its barrier take about as long as on a Mk1") {
  const Target target = load_target("mk1");
  const int samples = 300;
  int64_t cycles = 0;
  for (int seed = 0; seed < samples; ++seed) {
    PlanBuilder builder(target, seed);
    const std::vector<uint32_t> pair = builder.some_tiles(2);
    builder.add(pair[0], {pair[1]}, 1);
    cycles += 1 + target.sync_cycles + schedule_exchange(target, builder.plan).cycles;
  }
  const int64_t measured = 213;  // 133 ns at 1.6 GHz
  CHECK(std::abs(cycles / samples - measured) <= 4);
}

TEST_CASE("a plan whose ends disagree is the compiler's bug") {
  const Target target = machine(2);
  PlanBuilder builder(target);
  builder.add(0, {1}, 8);
  builder.plan.runs.back().words = 7;
  CHECK_THROWS_AS(schedule_exchange(target, builder.plan), InternalError);
}
