// Hand-timed exchanges between neighbours on Mk2: a word is stored 24 cycles after it is sent,
// and passes the multiplexer 52 cycles before that. The barrier opens in cycle 151.
#include <fmt/core.h>

#include "tests/catch.h"
#include "tests/sim/programs.h"

using namespace ipusim;

namespace {

/// Tile 0 sends 1, 2, 3, 4 from 30 cycles after the barrier, so they arrive from 54.
std::string with_receiver(const std::string& exchange, const std::string& tiles = "1") {
  return fmt::format(R"(
    .tiles 0
      sync internal
      delay 29
      send 4, words
      sync receive
      exitz $m15
    .data
      words: .word 1, 2, 3, 4
    .tiles {}
    start:
      sync internal
      {}
      exitz $m15
    .interleaved
      inbox: .zero 16
      .variable inbox, i32[4], inbox
  )",
                     tiles, exchange);
}

std::vector<int32_t> received(const std::string& exchange, const Target& target = small_chip(4)) {
  Device device(program(with_receiver(exchange), target));
  device.run({});
  return values_of(device.read_variable("inbox"));
}

using Words = std::vector<int32_t>;

}  // namespace

TEST_CASE("a transfer takes the cycles worked out on paper") {
  Device device(
      program(with_receiver("delayxpic 1, 0; delaypic 51, inbox; delay 3; sync receive")));
  const CycleCounts cycles = device.run({}).record.cycles;
  CHECK(values_of(device.read_variable("inbox")) == Words{1, 2, 3, 4});
  CHECK(cycles == CycleCounts{.total = 211, .compute = 2, .exchange = 59, .sync = 150});
}

TEST_CASE("a mistimed receiver gets the wrong words") {
  // The multiplexer a cycle late, then off a cycle early.
  CHECK(received("delayxpic 2, 0; delaypic 0, inbox; delay 99; sync receive") == Words{2, 3, 4, 0});
  CHECK(received("delayxpic 1, 0; delayxpic 2, NO_SOURCE; delaypic 0, inbox; delay 99;"
                 "sync receive") == Words{1, 2, 3, 0});
  // The exchange ended two cycles early, and the wrong sender.
  CHECK(received("delayxpic 1, 0; delaypic 51, inbox; delay 1; sync receive") == Words{1, 2, 0, 0});
  CHECK(received("delayxpic 1, 2; delaypic 0, inbox; delay 99; sync receive") == Words{0, 0, 0, 0});
}

TEST_CASE("the pointer can move in the middle of a send") {
  CHECK(received("delayxpic 1, 0; delaypic 51, inbox + 8; delaypic 1, inbox; delay 1;"
                 "sync receive") == Words{3, 4, 1, 2});
}

TEST_CASE("the width of the fabric sets how many words a cycle carries") {
  const std::string two_cycles = "delayxpic 1, 0; delaypic 51, inbox; delay 1; sync receive";
  Target target = small_chip(4);
  target.exchange_bytes_per_cycle = 8;
  CHECK(received(two_cycles, target) == Words{1, 2, 3, 4});
  target.exchange_bytes_per_cycle = 2;
  CHECK(received(two_cycles, target) == Words{1, 0, 0, 0});
}

TEST_CASE("a word that has nowhere to go is a fault") {
  const auto fault = [](const std::string& exchange) {
    return fault_of(with_receiver(exchange + "; delay 99; sync receive"));
  };
  CHECK_THAT(fault("delayxpic 1, 0"),
             contains("exchange clash on tile 1, supervisor, at cycle 205") &&
                 contains("before the receive pointer is set"));
  CHECK_THAT(fault("delayxpic 1, 0; delaypic 0, start"),
             contains("bad address on tile 1") && contains("`delaypic 0,"));
  CHECK_THAT(fault("delayxpic 1, 0; delaypic 0, 0xe8000 - 8"),
             contains("at cycle 207") && contains("for 0xe8000"));
  CHECK_THAT(fault("delayxpic 1, 0; delaypic 0, 0x1ffff0"), contains("0x1ffff0"));
  CHECK_THAT(fault("delayxpic 1, 0; delaypic 0, inbox; send 1, inbox + 12"),
             contains("at cycle 208") && contains("which this tile sends"));
  CHECK_THAT(fault("delayxpic 1, 4"), contains("bad operand on tile 1"));
}

TEST_CASE("a pair of tiles shares 64-bit words, and any other use of them is a fault") {
  // Tile 0 sends two 64-bit words, which tiles 2 and 3 store in cycles 205 and 206.
  const auto source = [](const std::string& tile1, const std::string& tile2,
                         const std::string& tile3, const std::string& send = "send64") {
    return fmt::format(R"(
      .tiles 0
        sync internal; delay 29; {} 1, words; sendoff 1; sync receive; exitz $m15
      .data
        words: .word 1, 2, 3, 4
      .tiles 1
        sync internal; {}; sync receive; exitz $m15
      .tiles 2
        sync internal; {}; sync receive; exitz $m15
      .interleaved
        inbox: .zero 24
        .variable inbox, i32[4], inbox
      .tiles 3
        sync internal; {}; sync receive; exitz $m15
      .interleaved
        inbox: .zero 24
    )",
                       send, tile1, tile2, tile3);
  };
  const std::string wide = "delayxpic 1, WIDE + 0; delaypic 51, inbox; delay 1";
  const std::string narrow = "delayxpic 1, 0; delaypic 51, inbox; delay 1";
  const std::string idle = "delay 0";

  // The partner may send just before and just after.
  Device device(program(source("delay 28; send 1, 0x80000; delay 1; sendoff 1", wide, wide)));
  device.run({});
  CHECK(values_of(device.read_variable("inbox")) == Words{1, 2, 3, 4});

  CHECK_THAT(fault_of(source("delay 30; send 1, 0x80000", wide, wide)),
             contains("exchange clash on tile 0") && contains("at cycle 182"));
  CHECK_THAT(fault_of(source("delay 28; send 2, 0x80000", wide, wide)),
             contains("at cycle 181") && contains("needs both their buses"));
  CHECK_THAT(fault_of(source(idle, wide, idle)),
             contains("at cycle 205") && contains("tile 3 is not listening"));
  CHECK_THAT(fault_of(source(idle, wide,
                             "delayxpic 1, WIDE + 0; delayxpic 0, 2; delaypic 0, inbox; delay 99")),
             contains("at cycle 206") && contains("tile 3 is not listening"));
  CHECK_THAT(fault_of(source(idle, narrow, idle)), contains("listens for 32"));
  CHECK_THAT(fault_of(source(idle, wide, wide, "send")), contains("listens for 64"));
  CHECK_THAT(fault_of(source(idle, "delayxpic 1, 1; delay 99", idle)),
             contains("listens to for tile 1"));
  CHECK_THAT(fault_of(source(idle, wide, "delayxpic 1, WIDE + 0; delaypic 51, inbox + 4; delay 1")),
             contains("bad address on tile 3") && contains("multiple of 8"));
  CHECK_THAT(fault_of(".tiles 2\nsync internal; send64 1, 0x80000", {}, small_chip(3)),
             contains("has no partner"));
}

TEST_CASE("an exchange ends once, and before the next barrier") {
  CHECK_THAT(fault_of(with_receiver("delayxpic 1, 3")), contains("'sync receive' first"));
  CHECK_THAT(fault_of(with_receiver("sync receive; sync receive")),
             contains("must follow a barrier"));
  CHECK_THAT(fault_of(with_receiver("again: delayxpic 0, 3; bri again")),
             contains("has not ended"));
}

TEST_CASE("an exchange that comes again carries the new words, by whichever code ran") {
  // Tile 0 sends either half of its words. Tile 1 runs the same code both ways.
  const std::string source = R"(
    .tiles 0
      setzi $m0, choice
      ld32 $m1, $m0, $m15, 0
      brnz $m1, upper
      sync internal; delay 29; send 2, words; sync receive
      exitz $m15
    upper:
      sync internal; delay 29; send 2, words + 8; sync receive
      exitz $m15
    .data
      words: .zero 16
      choice: .zero 4
      .variable words, i32[4], words
      .variable choice, i32[1], choice
    .tiles 1
      sync internal; delayxpic 1, 0; delaypic 51, inbox; delay 3; sync receive
      exitz $m15
    .data
      inbox: .zero 8
      .variable inbox, i32[2], inbox
  )";
  Device device(program(source));
  for (int run = 0; run < 6; ++run) {
    const int choice = run / 2 % 2;
    const int first = 10 * run;
    device.write_variable("words",
                          tensor(DType::I32, {4}, Words{first, first + 1, first + 2, first + 3}));
    device.write_variable("choice", tensor(DType::I32, {1}, Words{choice}));
    device.run({});
    CHECK(values_of(device.read_variable("inbox")) ==
          Words{first + 2 * choice, first + 2 * choice + 1});
  }
}

TEST_CASE("an exchange that faults does so in every run") {
  Device device(program(with_receiver("delayxpic 1, 0; delay 99; sync receive")));
  for (int run = 0; run < 2; ++run) {
    CHECK_THROWS_WITH(device.run({}), contains("before the receive pointer is set"));
  }
}
