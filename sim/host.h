#pragma once

#include <tlm_utils/simple_initiator_socket.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <vector>

#include "exchange/systemc.h"
#include "isa/executable.h"
#include "support/tensor.h"

namespace ipusim {

/// The computer at the other end of one of a Device's host links. It answers at once.
class Host : public sc_core::sc_module {
 public:
  tlm_utils::simple_initiator_socket<Host> socket{"socket"};
  sc_core::sc_in<bool> interrupt{"interrupt"};

  /// `executable` must outlive it.
  Host(const sc_core::sc_module_name& name, const Executable& executable);

  /// It will serve its chip's transfers in the next run from `buffers`, one for each stream.
  void prepare(std::span<HostTensor> buffers);

  /// Starts a run on all the chips.
  void start(uint32_t entry_point);

  /// Throws what kept it from serving a transfer, if anything did.
  void check();

  /// In the last run.
  bool has_moved(uint32_t stream) const { return bytes_moved_[stream] > 0; }

  void access(tlm::tlm_command command, uint64_t address, std::span<std::byte> data);

 private:
  IPUSIM_HAS_PROCESS(Host);

  void on_interrupt();
  void serve_transfer();
  uint32_t access_register(tlm::tlm_command command, uint64_t address, uint32_t value = 0);

  const Executable& executable_;
  std::span<HostTensor> buffers_;
  std::vector<size_t> bytes_moved_;  ///< by stream
  std::exception_ptr error_;
};

}  // namespace ipusim
