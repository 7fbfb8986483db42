// A System with a host other than Device's.
#pragma once

#include <tlm_utils/simple_initiator_socket.h>

#include <functional>
#include <memory>
#include <span>
#include <utility>

#include "sim/kernel.h"
#include "sim/system.h"

namespace ipusim {

/// A simulation context, current for as long as it lives.
struct Simulation {
  Kernel kernel;
  const Kernel::Scope scope{kernel};
};

inline sc_core::sc_time nanoseconds(double count) { return {count, sc_core::SC_NS}; }

/// The host's end of one chip's link.
struct HostPort : sc_core::sc_module {
  explicit HostPort(const sc_core::sc_module_name& name) : sc_module(name) {}

  template <typename Data>
  static std::unique_ptr<tlm::tlm_generic_payload> payload(tlm::tlm_command command,
                                                           uint64_t address, Data&& data) {
    const std::span bytes = std::as_writable_bytes(std::span(data));
    auto made = std::make_unique<tlm::tlm_generic_payload>();
    made->set_command(command);
    made->set_address(address);
    made->set_data_ptr(reinterpret_cast<unsigned char*>(bytes.data()));
    made->set_data_length(bytes.size());
    made->set_streaming_width(bytes.size());
    return made;
  }

  tlm::tlm_response_status send(tlm::tlm_generic_payload& payload) {
    socket->b_transport(payload, delay);
    return payload.get_response_status();
  }

  template <typename Data>
  tlm::tlm_response_status read(uint64_t address, Data&& data) {
    return send(*payload(tlm::TLM_READ_COMMAND, address, data));
  }

  template <typename Data>
  tlm::tlm_response_status write(uint64_t address, Data&& data) {
    return send(*payload(tlm::TLM_WRITE_COMMAND, address, data));
  }

  tlm::tlm_response_status set(uint64_t address, uint32_t value = 0) {
    return write(address, std::span(&value, 1));
  }

  uint32_t get(uint64_t address) {
    uint32_t value = UINT32_MAX;
    read(address, std::span(&value, 1));
    return value;
  }

  ChipStatus status() { return static_cast<ChipStatus>(get(host_map::kStatus)); }

  /// In a thread.
  ChipStatus wait_for_chip() {
    while (status() == ChipStatus::Running) sc_core::wait(interrupt.posedge_event());
    return status();
  }

  tlm_utils::simple_initiator_socket<HostPort> socket{"socket"};
  sc_core::sc_signal<bool> interrupt;
  sc_core::sc_time delay;
};

struct Bench : sc_core::sc_module {
  Bench(const sc_core::sc_module_name& name, std::shared_ptr<const Executable> executable)
      : sc_module(name),
        system("system", std::move(executable)),
        hosts("hosts", system.host.size()) {
    for (size_t chip = 0; chip < hosts.size(); ++chip) {
      hosts[chip].socket.bind(system.host[chip]);
      system.interrupt[chip].bind(hosts[chip].interrupt);
    }
  }

  System system;
  sc_core::sc_vector<HostPort> hosts;
};

/// One of the platform's own threads.
struct Thread : sc_core::sc_module {
  Thread(const sc_core::sc_module_name& name, std::function<void()> work)
      : sc_module(name), body(std::move(work)) {
    SC_THREAD(run);
  }

  IPUSIM_HAS_PROCESS(Thread);
  void run() { body(); }

  std::function<void()> body;
};

}  // namespace ipusim
