#pragma once

#include <tlm_utils/simple_target_socket.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <tlm>
#include <vector>

#include "exchange/systemc.h"
#include "isa/executable.h"
#include "sim/chip_control.h"
#include "sim/host_window.h"

namespace ipusim {

/// All that a host can do to a chip, as a TLM-2.0 target with the map of sim/host_map.h.
class HostLink : public sc_core::sc_module {
 public:
  tlm_utils::simple_target_socket<HostLink> socket{"socket"};
  sc_core::sc_out<bool> interrupt{"interrupt"};  ///< high while the chip needs the host
  sc_core::sc_port<ChipControl> chip{"chip"};
  sc_core::sc_port<MachineControl> machine{"machine"};

  /// The link of chip `ipu`. `executable` must outlive it.
  HostLink(const sc_core::sc_module_name& name, const Executable& executable, int ipu);

 private:
  IPUSIM_HAS_PROCESS(HostLink);

  void drive_interrupt();
  void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay);
  unsigned transport_debug(tlm::tlm_generic_payload& payload);

  /// Null if `address` is no byte of a stream or a variable.
  const HostWindow* window_at(uint64_t address) const;

  tlm::tlm_response_status access(tlm::tlm_generic_payload& payload, const sc_core::sc_time& delay);
  tlm::tlm_response_status access_register(tlm::tlm_generic_payload& payload,
                                           const sc_core::sc_time& delay);
  tlm::tlm_response_status access_window(tlm::tlm_generic_payload& payload,
                                         const HostWindow& window);
  tlm::tlm_response_status write_register(uint64_t address, uint32_t value,
                                          const sc_core::sc_time& delay);
  uint32_t read_register(uint64_t address) const;

  /// Moves bytes `first` to `last` of the payload, without `last`.
  void move_bytes(tlm::tlm_generic_payload& payload, const HostWindow& window, size_t first,
                  size_t last);

  /// Those of the transfer that the chip waits for, if any.
  std::span<const uint32_t> wanted_streams() const;
  int64_t transfer_cycles() const;

  const Executable& executable_;
  std::vector<HostWindow> streams_;
  std::vector<HostWindow> variables_;
};

}  // namespace ipusim
