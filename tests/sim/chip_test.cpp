// Barriers, faults across tiles, and limits.
#include <stdexcept>

#include "tests/catch.h"
#include "tests/sim/programs.h"

using namespace ipusim;

TEST_CASE("a barrier opens sync_cycles after the last tile reaches it") {
  const std::string source = R"(
    .tiles 0
      sync internal; delay 19; exitz $m15
    .tiles 2
      delay 99; sync internal; exitz $m15
  )";
  Target target = small_chip(4);
  target.sync_cycles = GENERATE(0, 150, 1000);
  target.clock_hz = GENERATE(1e6, 1.33e9, 1e11);
  Device device(program(source, target));
  for (int run = 0; run < 2; ++run) {
    const RunRecord record = device.run({}).record;
    CHECK(record.cycles.total == 101 + target.sync_cycles + 21);
    CHECK(record.cycles.sync == target.sync_cycles);
    CHECK(record.instructions == 6);
  }
}

TEST_CASE("a barrier that can never open is a deadlock") {
  const std::string waiter = ".tiles 1\n sync internal; exitz $m15\n";
  CHECK_THAT(fault_of(waiter + ".tiles 3\n exitz $m15"), contains("deadlock on tile 1") &&
                                                             contains("tile 3 has ended") &&
                                                             contains("`sync internal`"));
  CHECK_THAT(fault_of(waiter + ".tiles 2\n sync host; exitz $m15"),
             contains("deadlock") && contains("tile 2 waits at `sync host`"));
}

TEST_CASE("the earliest fault wins, and then the lowest tile") {
  CHECK_THAT(fault_of(".tiles 0\n delay 9; .word 0\n .tiles 2..3\n delay 4; .word 0"),
             contains("bad instruction on tile 2, supervisor, at cycle 5"));
}

TEST_CASE("a fault is found although other tiles fault later or loop for ever") {
  const std::string after_exchange = ".tiles 3\n sync internal; sync receive; .word 0\n";
  const std::string other = GENERATE("delay 999; .word 0", "here: delay 999; bri here",
                                     "here: delayxpic 500, 3; bri here");
  CHECK_THAT(fault_of(after_exchange + ".tiles 0\n sync internal\n" + other),
             contains("on tile 3, supervisor, at cycle 152"));
}

TEST_CASE("a worker's fault names the worker, the instruction and the step") {
  CHECK_THAT(fault_of(R"(
    .tiles 1
      .step scale, op=layer
      setzi $m0, work
      run $m0, $m15, 0
      sync local
      exitz $m15
    work:
      ld32 $m1, $m15, $m15, 0
      exitz $m15
  )"),
             contains("bad address on tile 1, worker ") && contains("`ld32 $m1") &&
                 contains("'scale'") && contains("'layer'"));
}

TEST_CASE("max_cycles is exact") {
  const std::string source = "sync internal; delay 47; exitz $m15";
  CHECK(fault_of(source, {.max_cycles = 200}) == "no fault");
  CHECK_THAT(fault_of(source, {.max_cycles = 199}), contains("cycle limit on tile 0"));
  CHECK_THAT(fault_of(source, {.max_cycles = 10}), contains("limit of 10 cycles"));
  CHECK_THAT(fault_of("again: sync internal; bri again", {.max_cycles = 50000}),
             contains("cycle limit"));
}

TEST_CASE("an exchange may be longer than a slice of the simulation") {
  Device device(program(R"(
    .tiles 0
      sync internal; delay 499999; delay 499999; delay 499999; send 1, word; sync receive
      exitz $m15
    .data
      word: .word 7
    .tiles 1
      sync internal; delayxpic 0, 0; delaypic 0, inbox; delay 499999; delay 499999; delay 500099
      sync receive; exitz $m15
    .interleaved
      inbox: .variable inbox, i32[1], inbox
    .tiles 2
      sync internal; sync receive; exitz $m15
  )"));
  CHECK(device.run({}).record.cycles.total == 151 + 2 + 1500100 + 2);
  CHECK(values_of(device.read_variable("inbox")) == std::vector{7});
}

TEST_CASE("the progress callback can stop an endless run, and the device goes on") {
  Device device(program(".entry spin\n here: bri here\n .entry stop\n exitz $m15"));
  const auto stop_later = [](int64_t cycle) {
    if (cycle > 0) throw std::length_error("enough");
  };
  CHECK_THROWS_AS(device.run({}, {.on_progress = stop_later}), std::length_error);
  CHECK(device.run({}, {.entry_point = "stop"}).record.cycles.total == 1);
  CHECK_THROWS_WITH(device.run({}, {.entry_point = "go"}), contains("'spin', 'stop'"));
}
