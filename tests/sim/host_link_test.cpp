// A System driven through its socket by a host other than Device's.
#include <tlm_utils/simple_initiator_socket.h>

#include "sim/kernel.h"
#include "sim/system.h"
#include "tests/catch.h"
#include "tests/sim/programs.h"

using namespace ipusim;
using namespace tlm;

namespace {

struct Bench : sc_core::sc_module {
  Bench(const sc_core::sc_module_name& name, const Executable& executable)
      : sc_module(name), system("system", executable, {}) {
    socket.bind(system.host[0]);
    system.interrupt[0].bind(interrupt);
  }

  /// Moves `word`, or the first bytes of it.
  tlm_response_status access(tlm_command command, uint64_t address, unsigned bytes = 4) {
    tlm_generic_payload payload;
    payload.set_command(command);
    payload.set_address(address);
    payload.set_data_ptr(reinterpret_cast<unsigned char*>(&word));
    payload.set_data_length(bytes);
    socket->b_transport(payload, delay);
    return payload.get_response_status();
  }

  ChipStatus status() {
    access(TLM_READ_COMMAND, HostLink::kStatus);
    return static_cast<ChipStatus>(word);
  }

  System system;
  tlm_utils::simple_initiator_socket<Bench> socket{"socket"};
  sc_core::sc_signal<bool> interrupt;
  sc_core::sc_time delay;
  uint32_t word = 0;
};

}  // namespace

TEST_CASE("the host link follows its protocol, and a slow host costs cycles") {
  Target target = small_chip(1);
  target.clock_hz = 1e9;
  target.host_latency_cycles = 100;
  const auto executable =
      program("sync host; exitz $m15\n.interleaved\nx: .input x, i32[1], x", target);
  Kernel kernel;
  const Kernel::Scope scope(kernel);
  Bench bench("bench", *executable);
  kernel.elaborate();
  const uint64_t x = HostLink::stream_address(0);

  CHECK(bench.status() == ChipStatus::Idle);
  CHECK(bench.access(TLM_WRITE_COMMAND, x) == TLM_GENERIC_ERROR_RESPONSE);
  CHECK(bench.access(TLM_WRITE_COMMAND, HostLink::kTransfer) == TLM_GENERIC_ERROR_RESPONSE);
  CHECK(bench.access(TLM_READ_COMMAND, 0x40) == TLM_ADDRESS_ERROR_RESPONSE);
  CHECK(bench.access(TLM_WRITE_COMMAND, HostLink::stream_address(1)) == TLM_ADDRESS_ERROR_RESPONSE);
  bench.word = 1;
  CHECK(bench.access(TLM_WRITE_COMMAND, HostLink::kStart) == TLM_GENERIC_ERROR_RESPONSE);
  bench.word = 0;
  REQUIRE(bench.access(TLM_WRITE_COMMAND, HostLink::kStart) == TLM_OK_RESPONSE);
  kernel.run();

  CHECK(bench.interrupt.read());
  CHECK(bench.status() == ChipStatus::WaitingForHost);
  CHECK(sc_core::sc_time_stamp() == sc_core::sc_time(151, sc_core::SC_NS));
  CHECK(bench.access(TLM_READ_COMMAND, x) == TLM_COMMAND_ERROR_RESPONSE);
  CHECK(bench.access(TLM_WRITE_COMMAND, x, 2) == TLM_BURST_ERROR_RESPONSE);
  CHECK(bench.access(TLM_WRITE_COMMAND, x) == TLM_OK_RESPONSE);
  bench.delay = sc_core::sc_time(39.5, sc_core::SC_NS);
  REQUIRE(bench.access(TLM_WRITE_COMMAND, HostLink::kTransfer) == TLM_OK_RESPONSE);
  kernel.run();

  CHECK(bench.status() == ChipStatus::Ended);
  CHECK(bench.system.take_record().cycles.host == 40 + 100 + 1);
}
