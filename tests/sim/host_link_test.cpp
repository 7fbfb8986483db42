// Transactions on a host link, right and wrong.
#include <array>
#include <numeric>
#include <random>

#include "tests/catch.h"
#include "tests/sim/bench.h"
#include "tests/sim/programs.h"

using namespace ipusim;
using namespace ipusim::host_map;
using namespace tlm;

namespace {

using Bytes = std::vector<unsigned char>;

Target gigahertz_chip() {
  Target target = small_chip(2);
  target.clock_hz = 1e9;
  target.host_latency_cycles = 100;
  return target;
}

/// x goes in and comes back as y.
struct Echo : Simulation {
  std::shared_ptr<Executable> executable = program(R"(
    .input x, i32[4], words
    .output y, i32[4], words
    .variable v, i32[4], kept
      sync host
      setzi $m0, 1; put $HOST_TRANSFER, $m0
      sync host
      exitz $m15
    .interleaved
    words: .zero 8
    kept: .zero 8
  )",
                                                   gigahertz_chip());
  Bench bench{"bench", executable};
  HostPort& host = bench.hosts[0];
  const uint64_t x = input_address(*executable, "x");
  const uint64_t y = output_address(*executable, "y");
  const uint64_t v = variable_address(*executable, "v");
  Bytes bytes = Bytes(16);

  Echo() { kernel.elaborate(); }

  void go_on(uint64_t address) {
    REQUIRE(host.set(address) == TLM_OK_RESPONSE);
    kernel.run();
  }

  unsigned debug(tlm_command command, uint64_t address, Bytes& data) {
    return host.socket->transport_dbg(*HostPort::payload(command, address, data));
  }
};

}  // namespace

TEST_CASE_METHOD(Echo, "the host link follows its protocol, and a slow host costs cycles") {
  CHECK(host.status() == ChipStatus::Idle);
  CHECK(host.write(x, bytes) == TLM_GENERIC_ERROR_RESPONSE);
  CHECK(host.set(kTransfer) == TLM_GENERIC_ERROR_RESPONSE);
  CHECK(host.set(kStart, 1) == TLM_GENERIC_ERROR_RESPONSE);
  CHECK_THROWS_AS(bench.system.take_record(), Error);
  REQUIRE(host.set(kStart) == TLM_OK_RESPONSE);
  CHECK(host.read(v, bytes) == TLM_GENERIC_ERROR_RESPONSE);
  kernel.run();

  CHECK(host.interrupt.read());
  CHECK(host.status() == ChipStatus::WaitingForHost);
  CHECK(sc_core::sc_time_stamp() == nanoseconds(151));
  CHECK_THROWS_AS(bench.system.take_record(), Error);
  CHECK(host.read(y, bytes) == TLM_GENERIC_ERROR_RESPONSE);
  std::iota(bytes.begin(), bytes.end(), 1);
  CHECK(host.write(x, bytes) == TLM_OK_RESPONSE);
  host.delay = nanoseconds(39.5);
  go_on(kTransfer);

  host.delay = sc_core::SC_ZERO_TIME;
  CHECK(host.get(kTransfer) == 1);
  Bytes echoed(16);
  CHECK(host.read(y, echoed) == TLM_OK_RESPONSE);
  CHECK(host.read(y, echoed) == TLM_OK_RESPONSE);
  CHECK(echoed == bytes);
  go_on(kTransfer);

  CHECK(host.status() == ChipStatus::Ended);
  CHECK(bench.system.take_record().cycles.host == 40 + 2 * (100 + 1));
  CHECK_THROWS_AS(bench.system.take_record(), Error);
}

TEST_CASE_METHOD(Echo, "the host link answers a bad transaction with its status, and no effect") {
  go_on(kStart);
  bytes.assign(16, 0xEE);
  for (const uint64_t address : {uint64_t{2}, uint64_t{12}, kWindowBytes, x + 16, stream_address(2),
                                 variable_address(1), kStreams + kVariables, UINT64_MAX}) {
    CAPTURE(address);
    CHECK(host.set(address) == TLM_ADDRESS_ERROR_RESPONSE);
    CHECK(host.send(*HostPort::payload(TLM_IGNORE_COMMAND, address, bytes)) ==
          TLM_ADDRESS_ERROR_RESPONSE);
  }
  CHECK(host.write(x + 1, bytes) == TLM_ADDRESS_ERROR_RESPONSE);
  CHECK(host.read(x, bytes) == TLM_COMMAND_ERROR_RESPONSE);
  CHECK(host.write(y, bytes) == TLM_COMMAND_ERROR_RESPONSE);
  CHECK(host.set(kStatus) == TLM_COMMAND_ERROR_RESPONSE);
  CHECK(host.read(kStart, Bytes(4)) == TLM_COMMAND_ERROR_RESPONSE);
  CHECK(host.write(kTransfer, Bytes(2)) == TLM_BURST_ERROR_RESPONSE);
  CHECK(host.write(x, Bytes()) == TLM_BURST_ERROR_RESPONSE);
  CHECK(host.send(*HostPort::payload(TLM_IGNORE_COMMAND, x, bytes)) == TLM_OK_RESPONSE);

  const auto payload = HostPort::payload(TLM_WRITE_COMMAND, x, bytes);
  payload->set_streaming_width(4);
  CHECK(host.send(*payload) == TLM_BURST_ERROR_RESPONSE);
  payload->set_streaming_width(16);
  std::array<unsigned char, 2> enables{TLM_BYTE_ENABLED, TLM_BYTE_DISABLED};
  payload->set_byte_enable_ptr(enables.data());
  CHECK(host.send(*payload) == TLM_BYTE_ENABLE_ERROR_RESPONSE);
  payload->set_byte_enable_length(2);
  payload->set_address(kTransfer);
  payload->set_data_length(4);
  CHECK(host.send(*payload) == TLM_BYTE_ENABLE_ERROR_RESPONSE);
  payload->set_data_ptr(nullptr);
  CHECK(host.send(*payload) == TLM_GENERIC_ERROR_RESPONSE);
  tlm_dmi direct;
  CHECK_FALSE(host.socket->get_direct_mem_ptr(*payload, direct));

  CHECK(host.status() == ChipStatus::WaitingForHost);
  CHECK(debug(TLM_READ_COMMAND, x, bytes) == 16);
  CHECK(bytes == Bytes(16, 0));
}

TEST_CASE_METHOD(Echo, "the host link moves only the bytes that are enabled") {
  std::array<unsigned char, 3> enables{TLM_BYTE_ENABLED, TLM_BYTE_ENABLED, TLM_BYTE_DISABLED};
  const auto send = [&](tlm_command command, uint64_t address, Bytes& data) {
    const auto payload = HostPort::payload(command, address, data);
    payload->set_byte_enable_ptr(enables.data());
    payload->set_byte_enable_length(enables.size());
    REQUIRE(host.send(*payload) == TLM_OK_RESPONSE);
  };
  Bytes data{1, 2, 3, 4, 5, 6, 7};
  send(TLM_WRITE_COMMAND, v + 4, data);
  REQUIRE(host.read(v, bytes) == TLM_OK_RESPONSE);
  CHECK(bytes == Bytes{0, 0, 0, 0, 1, 2, 0, 4, 5, 0, 7, 0, 0, 0, 0, 0});
  data.assign(7, 9);
  send(TLM_READ_COMMAND, v + 5, data);
  CHECK(data == Bytes{2, 0, 9, 5, 0, 9, 0});
}

TEST_CASE_METHOD(Echo, "debug transport reaches tensors at any time, and starts nothing") {
  Bytes data{1, 2, 3, 4, 5, 6};
  CHECK(debug(TLM_WRITE_COMMAND, y + 12, data) == 4);
  CHECK(debug(TLM_WRITE_COMMAND, y + 16, data) == 0);
  CHECK(debug(TLM_IGNORE_COMMAND, y, data) == 0);
  CHECK(debug(TLM_WRITE_COMMAND, kStart, bytes) == 0);
  CHECK(host.status() == ChipStatus::Idle);
  CHECK(debug(TLM_READ_COMMAND, x + 10, data) == 6);
  CHECK(data == Bytes{0, 0, 1, 2, 3, 4});
  go_on(kStart);
  go_on(kTransfer);
  CHECK(debug(TLM_READ_COMMAND, kStart, bytes) == 12);
  CHECK(bytes == Bytes{0, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0});
}

TEST_CASE_METHOD(Echo, "the host link's windows are found by name") {
  CHECK_THROWS_WITH(input_address(*executable, "y"), "there is no input 'y'; the program has 'x'");
  CHECK_THROWS_WITH(output_address(*executable, "x"),
                    "there is no output 'x'; the program has 'y'");
}

TEST_CASE("bursts of any length and alignment agree with whole accesses, in any layout") {
  const auto executable =
      program(".variable v, f16[6, 8], kept\nexitz $m15\n.interleaved\nkept: .zero 256");
  const uint32_t kept = executable->variables[0].blocks[0].address;
  // Three rows transposed, two backwards, one on two tiles, and a block of nothing.
  executable->variables[0].blocks = {{0, kept, 0, {{8, 1, 3}, {1, 0, 0}, {3, 8, 1}}},
                                     {1, kept, 39, {{16, -1, 2}}},
                                     {2, kept, 40, {{8, 1, 1}}},
                                     {3, kept + 14, 40, {{8, 1, -1}}},
                                     {3, kept, 0, {{0, 1, 1}}}};
  Simulation simulation;
  Bench bench("bench", executable);
  simulation.kernel.elaborate();
  HostPort& host = bench.hosts[0];

  std::mt19937 random(1);
  Bytes expected(96);
  for (int round = 0; round < 200; ++round) {
    const size_t first = round % 20 == 0 ? 0 : random() % 96;
    Bytes data(round % 20 == 0 ? 96 : 1 + random() % (96 - first));
    REQUIRE(host.read(kVariables + first, data) == TLM_OK_RESPONSE);
    REQUIRE(data == Bytes(&expected[first], &expected[first] + data.size()));
    std::ranges::generate(data, std::ref(random));
    std::ranges::copy(data, &expected[first]);
    REQUIRE(host.write(kVariables + first, data) == TLM_OK_RESPONSE);
    Bytes whole(96);
    REQUIRE(host.read(kVariables, whole) == TLM_OK_RESPONSE);
    REQUIRE(whole == expected);
  }
}
