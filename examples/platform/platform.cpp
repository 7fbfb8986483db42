// A processor that gives work to an IPU. docs/tutorials/systemc-platform.md walks through it.
#include <ipusim/sim/system.h>
#include <ipusim/support/files.h>
#include <ipusim/traces/profile.h>
#include <tlm_utils/simple_initiator_socket.h>

#include <iostream>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <vector>

using namespace sc_core;
using ipusim::ChipStatus;
namespace host_map = ipusim::host_map;

class Processor : public sc_module {
 public:
  tlm_utils::simple_initiator_socket<Processor> bus{"bus"};
  sc_in<bool> interrupt{"interrupt"};

  /// It takes `latency` to answer each interrupt.
  Processor(const sc_module_name& name, const ipusim::Executable& program, const sc_time& latency)
      : sc_module(name), program_(program), latency_(latency) {
    SC_THREAD(run);
  }

 private:
  IPUSIM_HAS_PROCESS(Processor);

  void run() {
    std::vector<uint32_t> x(program_.target.tiles), y(x.size());
    std::iota(x.begin(), x.end(), 1);

    write_register(host_map::kStart, 0);
    while (wait_for_chip() == ChipStatus::WaitingForHost) {
      const uint32_t transfer = read_register(host_map::kTransfer);
      std::cout << sc_time_stamp() << ": transfer " << transfer << "\n";
      wait(latency_);
      if (transfer == 0) access(tlm::TLM_WRITE_COMMAND, host_map::input_address(program_, "x"), x);
      if (transfer == 1) access(tlm::TLM_READ_COMMAND, host_map::output_address(program_, "y"), y);
      write_register(host_map::kTransfer, transfer);
    }
    std::cout << sc_time_stamp() << ": y =";
    for (const uint32_t value : y) std::cout << " " << value;
    std::cout << "\n";
  }

  ChipStatus wait_for_chip() {
    while (true) {
      const auto status = static_cast<ChipStatus>(read_register(host_map::kStatus));
      if (status != ChipStatus::Running) return status;
      wait(interrupt.posedge_event());
    }
  }

  uint32_t read_register(uint64_t address) {
    uint32_t value = 0;
    access(tlm::TLM_READ_COMMAND, address, {&value, 1});
    return value;
  }

  void write_register(uint64_t address, uint32_t value) {
    access(tlm::TLM_WRITE_COMMAND, address, {&value, 1});
  }

  void access(tlm::tlm_command command, uint64_t address, std::span<uint32_t> words) {
    tlm::tlm_generic_payload payload;
    payload.set_command(command);
    payload.set_address(address);
    payload.set_data_ptr(reinterpret_cast<unsigned char*>(words.data()));
    payload.set_data_length(words.size_bytes());
    payload.set_streaming_width(words.size_bytes());
    sc_time delay;
    bus->b_transport(payload, delay);
    if (payload.is_response_error()) SC_REPORT_ERROR(name(), payload.get_response_string().c_str());
    wait(delay);
  }

  const ipusim::Executable& program_;
  const sc_time latency_;
};

int sc_main(int argc, char* argv[]) try {
  if (argc != 3) {
    std::cerr << "usage: platform PROGRAM.ipux LATENCY_NS\n";
    return 2;
  }
  const auto program = std::make_shared<const ipusim::Executable>(
      ipusim::deserialize(ipusim::read_file(argv[1]), argv[1]));

  ipusim::System ipu("ipu", program);
  Processor processor("processor", *program, sc_time(std::stod(argv[2]), SC_NS));
  sc_signal<bool> interrupt("interrupt");
  processor.bus.bind(ipu.host[0]);
  processor.interrupt.bind(interrupt);
  ipu.interrupt[0].bind(interrupt);

  sc_start();

  const ipusim::RunRecord record = ipu.take_record();  // throws the fault, if there was one
  std::cout << record.cycles.total << " cycles\n";
  ipusim::write_text_file("profile.json", ipusim::profile_json(*program, record));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}
