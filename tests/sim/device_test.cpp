// Streams, variables, and many devices in one process.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <thread>

#include "sim/debug/instruction_profile.h"
#include "tests/catch.h"
#include "tests/sim/programs.h"

using namespace ipusim;

namespace {

constexpr const char* kInThenOut = R"(
  sync host
  setzi $m0, 1
  put HOST_TRANSFER, $m0
  sync host
  exitz $m15
)";

/// Reads x and writes it back as y.
std::shared_ptr<Executable> echo(const std::string& type, const Target& target = small_chip(4)) {
  return program(fmt::format("{0}\n.interleaved\nbuffer:\n.input x, {1}, buffer\n"
                             ".output y, {1}, buffer",
                             kInThenOut, type),
                 target);
}

const HostTensor kFourInts = tensor<int32_t>(DType::I32, {4}, {5, -6, 7, 8});

bool echoes(Device& device) { return device.run({{"x", kFourInts}}).outputs.at("y") == kFourInts; }

}  // namespace

TEST_CASE("a host transfer costs its latency and its bytes") {
  Target target = small_chip(4);
  target.clock_hz = 1e9;
  target.host_bytes_per_second = 8e9;
  target.host_latency_cycles = 500;
  const HostTensor x = HostTensor::zeros({DType::F32, {1000}});
  const CycleCounts cycles = Device(echo("f32[1000]", target)).run({{"x", x}}).record.cycles;
  CHECK(cycles.host == 2 * (500 + 4000 / 8));
  CHECK(cycles.sync == 2 * 150);
}

TEST_CASE("inputs of the same kind are converted, and outputs have their declared type") {
  const auto through = [](const std::string& type, HostTensor x) {
    return Device(echo(type)).run({{"x", std::move(x)}}).outputs.at("y");
  };
  CHECK(through("i64[4]", kFourInts) == tensor<int64_t>(DType::I64, {4}, {5, -6, 7, 8}));
  CHECK(through("f16[4]", tensor<double>(DType::F64, {4}, {1, -2, 0.5, 0})) ==
        tensor<uint16_t>(DType::F16, {4}, {0x3C00, 0xC000, 0x3800, 0}));
  const HostTensor flags = tensor<uint8_t>(DType::Bool, {4}, {1, 0, 0, 1});
  CHECK(through("bool[4]", flags) == flags);
  CHECK(through("f32[0,3]", HostTensor::zeros({DType::F32, {0, 3}})).type.shape == Shape{0, 3});
}

TEST_CASE("a tool that is attached before each run sees each instruction once") {
  const auto two_instructions = program("nop; exitz $mzero", small_chip(1));
  Device device(two_instructions);
  InstructionProfile profile(*two_instructions);
  RunOptions options;
  for (int run = 0; run < 3; ++run) {
    profile.attach(options);
    device.run({}, options);
  }
  CHECK_THAT(profile.listing(), contains("6 slots in all"));

  options.observers.emplace(0, nullptr);
  CHECK_THROWS_WITH(device.run({}, options), contains("an observer of tile 0 is a null pointer"));
}

TEST_CASE("wrong inputs are refused by name") {
  Device device(echo("i32[4]"));
  const auto run = [&](HostTensor x) { device.run({{"x", std::move(x)}}); };
  CHECK_THROWS_WITH(device.run({}), contains("input 'x' (i32[4]) is missing"));
  CHECK_THROWS_WITH(device.run({{"z", kFourInts}}), contains("no input 'z'") && contains("'x'"));
  CHECK_THROWS_WITH(run(HostTensor::zeros({DType::I32, {2, 2}})), contains("i32[2,2]"));
  CHECK_THROWS_WITH(run(HostTensor::zeros({DType::F32, {4}})), contains("wrong type"));
  CHECK_THROWS_WITH(run(HostTensor{kFourInts.type}), contains("holds 0 bytes"));
  CHECK_THROWS_WITH(run(tensor<int64_t>(DType::I64, {4}, {0, 1L << 40, 0, 0})), contains("'x'"));
  CHECK(echoes(device));
}

TEST_CASE("blocks may be strided in either direction") {
  const auto transposing = echo("i32[2,3]", small_chip(1));
  const bool on_input = GENERATE(true, false);
  transposing->streams[on_input ? 0 : 1].mapping.blocks[0].loops = {{2, 3, 1}, {3, 1, 2}};
  const HostTensor x = tensor<int32_t>(DType::I32, {2, 3}, {0, 1, 2, 3, 4, 5});
  CHECK(values_of(Device(transposing).run({{"x", x}}).outputs.at("y")) ==
        (on_input ? std::vector{0, 3, 1, 4, 2, 5} : std::vector{0, 2, 4, 1, 3, 5}));
}

TEST_CASE("each transfer moves the next slice, until there is none") {
  const auto source = [](const char* transfers) {
    return fmt::format(R"(
      {}
      exitz $m15
    .interleaved
      buffer:
      .output y, i32[3,4], buffer, slices=3, transfer=0
      .input x, i32[3,4], buffer, slices=3
    )",
                       transfers);
  };
  const NamedTensors inputs = {
      {"x", tensor<int32_t>(DType::I32, {3, 4}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12})}};
  Device thrice(program(source("sync host; sync host; sync host")));
  CHECK(values_of(thrice.run(inputs).outputs.at("y")) ==
        std::vector{0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8});
  Device too_often(program(source("again: sync host; bri again")));
  CHECK_THROWS_WITH(too_often.run(inputs), contains("stream 'y' has 3 slices"));
  CHECK_THAT(fault_of("setzi $m0, 9; put HOST_TRANSFER, $m0; sync host; exitz $m15"),
             contains("HOST_TRANSFER is 9"));
}

TEST_CASE("variables keep their values between runs") {
  Device device(program(R"(
      setzi $m0, count
      ld32 $m1, $m0, $m15, 0
      add $m1, $m1, 1
      st32 $m1, $m0, $m15, 0
      exitz $m15
    .interleaved
      count: .variable count, i32[4], count
  )"));
  device.write_variable("count", kFourInts);
  device.run({});
  device.run({});
  CHECK(values_of(device.read_variable("count")) == std::vector{7, -4, 9, 10});
  CHECK_THROWS_WITH(device.read_variable("total"), contains("no variable 'total'"));
}

TEST_CASE("the number of threads changes nothing") {
  const auto wide = echo("i32[1472]", load_target("mk2"));
  HostTensor x = HostTensor::zeros({DType::I32, {1472}});
  for (int index = 0; index < 1472; ++index) x.as<int32_t>()[index] = index;
  const auto run = [&](int threads) {
    return Device(wide, {.threads = threads}).run({{"x", x}}, {.record_tiles = true});
  };
  const RunResult one = run(1), five = run(5);
  CHECK(one.outputs.at("y") == x);
  CHECK(one.outputs == five.outputs);
  CHECK(one.record == five.record);
}

TEST_CASE("devices are made, shared and destroyed in several threads") {
  const auto executable = echo("i32[4]");
  Device shared(executable);
  std::atomic<int> right = 0;
  const auto work = [&] {
    for (int round = 0; round < 100; ++round) {
      Device own(executable);
      right += echoes(own) + echoes(shared);
    }
  };
  {
    const std::jthread first(work), second(work), third(work);
  }
  CHECK(right == 600);
}

TEST_CASE("a process can fork while another thread is in a run") {
  const auto executable = echo("i32[4]");
  Device inherited(executable);
  std::latch running(1), forked(1);
  const std::jthread busy([&] {
    bool has_waited = false;
    const auto wait_once = [&](int64_t) {
      if (!std::exchange(has_waited, true)) running.count_down();
      forked.wait();
    };
    Device(executable).run({{"x", kFourInts}}, {.on_progress = wait_once});
  });
  running.wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    Device fresh(executable);
    _exit(echoes(fresh) && echoes(inherited) ? 0 : 1);
  }
  forked.count_down();
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}
