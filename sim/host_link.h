#pragma once

#include <tlm_utils/simple_target_socket.h>

#include <cstdint>
#include <tlm>
#include <vector>

#include "exchange/systemc.h"
#include "isa/executable.h"
#include "sim/chip_control.h"

namespace ipusim {

/// All that a host can do to a chip, as a TLM-2.0 target. docs/machine.md has the protocol.
class HostLink : public sc_core::sc_module {
 public:
  // Registers of 32 bits.
  static constexpr uint64_t kStart = 0x0;     ///< write the number of an entry point
  static constexpr uint64_t kStatus = 0x4;    ///< reads as a ChipStatus
  static constexpr uint64_t kTransfer = 0x8;  ///< read which is wanted; write when it is done

  /// An access to one of these holds a whole slice of a stream, or a whole variable. Of a
  /// stream, only this chip's elements move.
  static constexpr uint64_t stream_address(uint64_t index) { return kStreams | index << 32; }
  static constexpr uint64_t variable_address(uint64_t index) { return kVariables | index << 32; }

  tlm_utils::simple_target_socket<HostLink> socket{"socket"};
  sc_core::sc_out<bool> interrupt{"interrupt"};  ///< high while the chip waits for the host
  sc_core::sc_port<ChipControl> chip{"chip"};
  sc_core::sc_port<MachineControl> machine{"machine"};

  /// The link of chip `ipu`. `executable` must outlive it.
  HostLink(const sc_core::sc_module_name& name, const Executable& executable, int ipu);

 private:
  IPUSIM_HAS_PROCESS(HostLink);

  static constexpr uint64_t kStreams = uint64_t{1} << 62;
  static constexpr uint64_t kVariables = uint64_t{2} << 62;

  void drive_interrupt();
  void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay);
  tlm::tlm_response_status access(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay);
  tlm::tlm_response_status write_register(uint64_t address, uint32_t value,
                                          const sc_core::sc_time& delay);
  tlm::tlm_response_status access_stream(tlm::tlm_generic_payload& payload, size_t index);
  tlm::tlm_response_status access_variable(tlm::tlm_generic_payload& payload,
                                           const HostMapping& variable);
  int64_t transfer_cycles() const;

  const Executable& executable_;
  std::vector<std::vector<const HostBlock*>> own_blocks_;  ///< by stream
  int64_t bytes_in_ = 0;                                   ///< in the transfer in hand
  int64_t bytes_out_ = 0;
};

}  // namespace ipusim
