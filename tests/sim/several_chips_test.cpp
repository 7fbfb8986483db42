// Chips that overlap, meet at `sync external`, and fail.
#include <numeric>

#include "support/files.h"
#include "tests/catch.h"
#include "tests/sim/programs.h"

using namespace ipusim;

namespace {

/// Chips of two tiles.
Target machine(int ipus) { return with_ipus(small_chip(2), ipus); }

std::string fault_on_three(const std::string& source, const RunOptions& options = {}) {
  return fault_of(source, options, machine(3));
}

}  // namespace

TEST_CASE("the relay example takes the cycles that its comments work out") {
  const int ipus = GENERATE(2, 5);  // the last chip is the first one's neighbour
  Device device(program(read_text_file("examples/assembly/relay.s"), machine(ipus)));
  std::vector<int32_t> x(16);
  std::iota(x.begin(), x.end(), -3);
  for (int run = 0; run < 2; ++run) {
    const RunResult result = device.run({{"x", tensor(DType::I32, {16}, x)}});
    CHECK(values_of(result.outputs.at("y")) == x);
    CHECK(result.record.cycles == CycleCounts{.total = 24'557,
                                              .compute = 4,
                                              .exchange = 197 + 16,
                                              .sync = 150 + 600 + 150,
                                              .host = 2 * 11'720});
    CHECK(result.record.link_bytes == 64);
    CHECK(result.record.chips.front().cycles.total == 12'686);
  }
}

TEST_CASE("chips overlap, and the critical path follows the last to each global sync") {
  const auto executable = program(R"(
    .tiles 0
      .step a
      delay 999; sync external
      .step b
      delay 99; exitz $m15
    .tiles 3
      .step c
      delay 299; sync internal; sync external
      .step d
      delay 499; exitz $m15
  )",
                                  machine(3));
  const RunRecord record = Device(executable).run({}, {.record_tiles = true}).record;
  CHECK(record.cycles == CycleCounts{.total = 1001 + 600 + 501, .compute = 1502, .sync = 600});
  CHECK(record.chips[0].cycles.total == 1001 + 600 + 101);
  CHECK(record.chips[1].cycles.total == 301 + 150 + 1 + 600 + 501);
  CHECK(record.chips[2].cycles.total == 0);
  CHECK(record.sliced_cycles == record.cycles.total);

  std::map<std::string, std::pair<int, int64_t>> steps;
  for (const StepRecord& step : record.steps) steps[step.label.name] = {step.ipu, step.cycles};
  CHECK(steps["a"] == std::pair<int, int64_t>{0, 1001});
  CHECK(steps["b"] == std::pair<int, int64_t>{0, 0});
  CHECK(steps["c"] == std::pair<int, int64_t>{1, 0});
  CHECK(steps["d"] == std::pair<int, int64_t>{1, 501});
  CHECK(std::ranges::count(record.chips[1].path, Slice{452, 1001 - 452, Slice::kIdle}) == 1);
}

TEST_CASE("a link step is charged to its op, also on a chip that only waits for it") {
  const auto executable = program(R"(
    .interleaved
      box: .zero 40
    .tiles 0
      .link box, 10, 2, box
      .step move, exchange, op=copy
      sync external; exitz $m15
    .tiles 4
      sync external; delay 9; exitz $m15
  )",
                                  machine(3));
  const RunRecord record = Device(executable).run({}).record;
  CHECK(record.cycles == CycleCounts{1 + 600 + 207 + 11, 12, 207, 600, 0});
  CHECK(record.ops[0] == OpRecord{{"copy", "assembly"}, 600 + 207, 0, 1});
}

TEST_CASE("words circle a ring of chips, alike on both engines and any number of threads") {
  const auto executable = program(R"(
    .variable ids, i32[IPUS * TILES], id
    .link id, 1, (TILE + TILES) % (IPUS * TILES), inbox, transfer=1
      setzi $m0, id; get $m1, TILE_ID; setzi $m2, 1; put LINK_TRANSFER, $m2; setzi $m3, 2
      st32 $m1, $m0, $m15, 0
    again:
      delay 10 * TILE
      sync external
      ld32 $m1, $m0, $m15, 1; st32 $m1, $m0, $m15, 0
      add $m3, $m3, -1; brnz $m3, again
      exitz $m15
    .interleaved
      id: .zero 4
      inbox: .zero 4
  )",
                                  machine(4));
  Device device(executable, {.engine = EngineKind::Reference, .threads = 1});
  const RunRecord record = device.run({}, {.record_tiles = true}).record;
  CHECK(values_of(device.read_variable("ids")) == std::vector{4, 5, 6, 7, 0, 1, 2, 3});
  CHECK(record.link_bytes == 2 * 8 * 4);
  CHECK(Device(executable, {.threads = 3}).run({}, {.record_tiles = true}).record == record);
}

TEST_CASE("each chip has its own host link, and counts slices by itself") {
  const auto executable = program(R"(
    .tiles 0, 2
      .input x, i32[2, 2], word, slices=2, transfer=0
      .output y, i32[2, 2], word, slices=2, transfer=1
      setzi $m0, 1
      delay 50000 * IPU
      sync host; put HOST_TRANSFER, $m0; sync host; put HOST_TRANSFER, $m15
      sync host; put HOST_TRANSFER, $m0; sync host
      exitz $m15
    .interleaved
      word: .zero 4
  )",
                                  machine(2));
  const RunResult result =
      Device(executable).run({{"x", tensor<int32_t>(DType::I32, {2, 2}, {1, 2, 3, 4})}});
  CHECK(values_of(result.outputs.at("y")) == std::vector{1, 2, 3, 4});
  CHECK(result.record.cycles.host == 4 * (11'717 + 1));
  CHECK(result.record.cycles == result.record.chips[1].cycles);
}

TEST_CASE("a variable is written to every chip, and read from its first block") {
  const auto executable = program(R"(
    .tiles 0, 2, 4
      .variable v, i32[1], v, first=0, count=1
      .variable all, i32[3], v
      setzi $m0, v; ld32 $m1, $m0, $m15, 0; add $m1, $m1, IPU; st32 $m1, $m0, $m15, 0; exitz $m15
    .interleaved
      v: .zero 4
  )",
                                  machine(3));
  std::vector<HostBlock>& blocks = executable->variables[0].blocks;
  std::swap(blocks[0], blocks[1]);
  Device device(executable);
  device.write_variable("v", tensor<int32_t>(DType::I32, {1}, {10}));
  device.run({});
  CHECK(values_of(device.read_variable("all")) == std::vector{10, 11, 12});
  CHECK(values_of(device.read_variable("v")) == std::vector{11});
}

TEST_CASE("chips that can never meet are a deadlock") {
  const std::string waiter = ".tiles 3\n delay 9; sync external; exitz $m15\n.tiles 4\n";
  for (const std::string delay : {"", "delay 999; "}) {
    CHECK_THAT(fault_on_three(waiter + delay + "exitz $m15"),
               contains("deadlock on tile 3 (IPU 1)") && contains("IPU 2 has ended"));
  }
  const std::string other = "setzi $m0, 1; put LINK_TRANSFER, $m0; sync external; exitz $m15";
  CHECK_THAT(fault_on_three(waiter + other),
             contains("deadlock") && contains("IPU 2 waits at `sync external` for transfer 1"));
  CHECK_THAT(fault_on_three(waiter + "exitz $m15\n.tiles 2\n" + other),
             contains("deadlock") && contains("but tile 2 waits"));
  CHECK_THAT(fault_on_three(other),
             contains("bad link transfer") && contains("LINK_TRANSFER is 1"));
}

TEST_CASE("the earliest fault on any chip stops them all") {
  const std::string other = GENERATE("delay 999; .word 0", "here: delay 999; bri here",
                                     "here: sync internal; bri here", "sync external; exitz $m15");
  CHECK_THAT(fault_on_three(".tiles 0\n" + other + "\n.tiles 5\n sync internal; .word 0"),
             contains("bad instruction on tile 5 (IPU 2), supervisor, at cycle 151"));
}

TEST_CASE("a machine of several chips obeys the cycle limit, and goes on afterwards") {
  Device device(
      program(".entry spin\n here: sync external; bri here\n"
              ".entry stop\n sync external; exitz $m15",
              machine(2)));
  CHECK_THROWS_WITH(device.run({}, {.max_cycles = 5000}), contains("cycle limit on tile 0"));
  CHECK(device.run({}, {.entry_point = "stop", .max_cycles = 602}).record.cycles.total == 602);
}

TEST_CASE("a link that cannot be is refused") {
  const auto link = [](const std::string& operands) {
    return program(".tiles 0, 2\n exitz $m15\n.tiles 0\n.link " + operands, machine(2));
  };
  CHECK_THROWS_WITH(link("0x80000, 1, 1, 0x80000"), contains("on the same chip"));
  CHECK_THROWS_WITH(link("0x80000, 1, 4, 0x80000"), contains("from 0 to 3"));
  CHECK_THROWS_WITH(link("0x80002, 1, 2, 0x80000"), contains("misaligned"));
  CHECK_THROWS_WITH(link("0x80000, 1, 2, 0x4c000"), contains("whose code runs to 0x4c004"));
  CHECK_THROWS_WITH(link("box, 2, 2, 0x80000\n.data\nbox: .word 1"), contains("ends after 4"));
  CHECK_THROWS_WITH(link("0x80000, 2, 2, 0x80000\n.tiles 2\n.link 0x80004, 1, 1, 0x80000"),
                    contains("writes 0x80004 on tile 2, and another reads or writes it"));
}
