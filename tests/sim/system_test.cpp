// A System in a platform that has threads, a time resolution and other Systems of its own.
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

#include "support/files.h"
#include "tests/catch.h"
#include "tests/sim/bench.h"
#include "tests/sim/programs.h"
#include "traces/profile.h"

using namespace ipusim;
using namespace ipusim::host_map;
using namespace sc_core;

namespace {

constexpr int64_t kRelayCycles = 24'557;  // as relay.s works out

std::shared_ptr<Executable> relay() {
  return program(read_text_file("examples/assembly/relay.s"), with_ipus(small_chip(2), 2));
}

/// Runs relay.s from one thread, a word at a time, and returns y.
std::vector<int32_t> run_relay(Bench& bench, const std::vector<int32_t>& x) {
  HostPort& first = bench.hosts[0];
  HostPort& last = bench.hosts[1];
  const Executable& executable = bench.system.executable();
  first.set(kStart);
  first.wait_for_chip();
  for (size_t i = 0; i < x.size(); ++i) first.set(input_address(executable, "x") + 4 * i, x[i]);
  first.set(kTransfer);
  last.wait_for_chip();
  std::vector<int32_t> y(x.size());
  last.read(output_address(executable, "y"), y);
  last.set(kTransfer);
  last.wait_for_chip();
  return y;
}

std::vector<int32_t> sixteen_from(int32_t first) {
  std::vector<int32_t> values(16);
  std::iota(values.begin(), values.end(), first);
  return values;
}

std::string failure_of(System& system) {
  try {
    system.take_record();
  } catch (const Fault& fault) {
    return fault.what();
  }
  return "no fault";
}

/// Writes START when `due` fires. As a method, it can come before the chip's own processes.
struct Restarter : sc_module {
  Restarter(const sc_module_name& name, HostPort& port) : sc_module(name), host(port) {
    SC_METHOD(restart);
    sensitive << due;
    dont_initialize();
  }

  IPUSIM_HAS_PROCESS(Restarter);
  void restart() { host.set(kStart); }

  HostPort& host;
  sc_event due;
};

}  // namespace

TEST_CASE("a system's profile is Device's, and its time the cycles', at any resolution") {
  const double resolution_ns = GENERATE(1e-6, 1e-3, 1.0, 100.0, 1e6);
  CAPTURE(resolution_ns);
  const auto executable = relay();
  const std::vector<int32_t> x = sixteen_from(5);
  const RunResult alone = Device(executable).run({{"x", tensor(DType::I32, {16}, x)}});

  Simulation simulation;
  Bench bench("bench", executable);
  sc_set_time_resolution(resolution_ns, SC_NS);
  std::vector<int32_t> y;
  const Thread driver("driver", [&] {
    wait(sc_time::from_value(7));
    y = run_relay(bench, x);
  });
  simulation.kernel.run();

  CHECK(y == x);
  CHECK(profile_json(*executable, bench.system.take_record()) ==
        profile_json(*executable, alone.record));
  CHECK(sc_time_stamp().value() == 7 + std::ceil(kRelayCycles / 1.33 / resolution_ns));
}

TEST_CASE("a system reports the earliest fault at any resolution, and then runs again") {
  const double resolution_ns = GENERATE(1e-3, 1e6);
  // Chip 1 takes many events to reach the earlier fault.
  const std::string source = R"(
    .tiles 0
      delay 5000; trap 0
    .tiles 2
      sync internal; sync internal; sync internal; sync internal; trap 1
  )";
  const Target target = with_ipus(small_chip(2), 2);
  const std::string expected = fault_of(source, {}, target);
  REQUIRE(expected.find("tile 2") != std::string::npos);

  Simulation simulation;
  sc_set_time_resolution(resolution_ns, SC_NS);
  Bench bench("bench", program(source, target));
  std::vector<std::string> failures;
  const Thread driver("driver", [&] {
    for (const int64_t limit : {0, 100, 0}) {
      bench.system.set_run_options({.max_cycles = limit});
      bench.hosts[0].set(kStart);
      bench.system.set_run_options({.max_cycles = 1});  // too late for this run
      if (bench.hosts[0].wait_for_chip() != ChipStatus::Failed) return;
      failures.push_back(failure_of(bench.system));
    }
  });
  simulation.kernel.run();

  REQUIRE(failures.size() == 3);
  CHECK(failures[0] == expected);
  CHECK(failures[1].find("limit of 100 cycles") != std::string::npos);
  CHECK(failures[2] == expected);
  CHECK(failure_of(bench.system) == expected);
}

TEST_CASE("a run can be abandoned in any cycle, even as one of the chip's events fires") {
  const std::string ending = GENERATE("exitz $mzero", "trap 1");
  const double delay_ns = GENERATE(0, 5);
  Target target = small_chip(1);
  target.clock_hz = 1e9;
  target.sync_cycles = 3;
  target.global_sync_cycles = 4;
  Simulation simulation;
  Bench bench("bench", program("sync internal; sync external; sync internal; " + ending, target));
  HostPort& host = bench.hosts[0];
  Restarter restarter("restarter", host);
  simulation.kernel.elaborate();

  const auto time_of_run = [&](std::optional<int> restart_ns) {
    const uint64_t start = sc_time_stamp().value();
    if (restart_ns) restarter.due.notify(nanoseconds(*restart_ns));
    host.delay = SC_ZERO_TIME;
    host.set(kStart);
    host.delay = nanoseconds(delay_ns);
    simulation.kernel.run();
    return sc_time::from_value(sc_time_stamp().value() - start);
  };
  const sc_time whole = time_of_run(std::nullopt);
  const ChipStatus status = host.status();
  const std::string failure = failure_of(bench.system);
  for (int cycle = 0; nanoseconds(cycle) <= whole; ++cycle) {
    CAPTURE(ending, delay_ns, cycle);
    REQUIRE(time_of_run(cycle) == nanoseconds(cycle + delay_ns) + whole);
    REQUIRE(host.status() == status);
    REQUIRE(failure_of(bench.system) == failure);
  }
}

TEST_CASE("two systems overlap, beside a clock that never stops") {
  Simulation simulation;
  const auto executable = relay();
  Bench early("early", executable);
  Bench late("late", executable);
  const sc_clock clock("clock", nanoseconds(100));
  std::array<std::vector<int32_t>, 2> y;
  std::array<sc_time, 2> ends;
  const auto drive = [&](Bench& bench, int index) {
    for (int edge = 0; edge <= 10 * index; ++edge) wait(clock.posedge_event());
    y[index] = run_relay(bench, sixteen_from(100 * index));
    ends[index] = sc_time_stamp();
  };
  const Thread first("first", [&] { drive(early, 0); });
  const Thread second("second", [&] { drive(late, 1); });
  for (int step = 0; step < 30; ++step) sc_start(nanoseconds(1000));

  CHECK(y == std::array{sixteen_from(0), sixteen_from(100)});
  CHECK(ends[1] - ends[0] == nanoseconds(1000));
  CHECK(early.system.take_record().cycles.total == kRelayCycles);
  CHECK(late.system.take_record().cycles.total == kRelayCycles);
}

TEST_CASE("a system refuses what it cannot do, and the platform goes on") {
  Simulation simulation;
  CHECK_THROWS_AS(System("empty", nullptr), Error);
  CHECK_THROWS_AS(System("blank", std::make_shared<Executable>()), Error);
  Bench bench("bench", program("exitz $m15"));
  CHECK(bench.system.name() == std::string("bench.system"));
  CHECK_THROWS_AS(bench.system.set_run_options({.entry_point = "main"}), Error);
  CHECK_THROWS_AS(bench.system.set_run_options({.max_cycles = -1}), Error);
}

TEST_CASE("a system takes non-blocking transactions") {
  Simulation simulation;
  struct Initiator : sc_module {
    explicit Initiator(const sc_module_name& name) : sc_module(name) {
      socket.register_nb_transport_bw(this, &Initiator::respond);
    }
    tlm::tlm_sync_enum respond(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase, sc_time&) {
      if (phase == tlm::BEGIN_RESP) response = payload.get_response_status();
      return tlm::TLM_COMPLETED;
    }
    tlm_utils::simple_initiator_socket<Initiator> socket{"socket"};
    tlm::tlm_response_status response = tlm::TLM_INCOMPLETE_RESPONSE;
  } initiator("initiator");
  System system("system", program("delay 1328; exitz $m15"));
  sc_signal<bool> interrupt;
  initiator.socket.bind(system.host[0]);
  system.interrupt[0].bind(interrupt);
  std::array<uint32_t, 1> entry{0};
  const auto payload = HostPort::payload(tlm::TLM_WRITE_COMMAND, kStart, entry);
  const Thread driver("driver", [&] {
    tlm::tlm_phase phase = tlm::BEGIN_REQ;
    sc_time delay = nanoseconds(5);
    initiator.socket->nb_transport_fw(*payload, phase, delay);
  });
  simulation.kernel.run();

  CHECK(initiator.response == tlm::TLM_OK_RESPONSE);
  CHECK(system.take_record().cycles.total == 1330);
  CHECK(sc_time_stamp() == nanoseconds(5 + 1000));
}

// The one test in SystemC's default context, which a process can elaborate only once.
TEST_CASE("a platform's thread can use a Device as its reference") {
  const auto executable = relay();
  const std::vector<int32_t> x = sixteen_from(-8);
  Bench bench("bench", executable);
  RunResult reference;
  std::vector<int32_t> y;
  const Thread driver("driver", [&] { y = run_relay(bench, x); });
  const Thread checker("checker", [&] {
    wait(nanoseconds(500));
    reference = Device(executable).run({{"x", tensor(DType::I32, {16}, x)}});
    wait(nanoseconds(20'000));
  });
  sc_start();

  CHECK(y == values_of(reference.outputs.at("y")));
  CHECK(bench.system.take_record() == reference.record);
  CHECK(sc_time_stamp() == nanoseconds(20'500));
}
