#pragma once

#include <tlm>
#include <utility>

#include "exchange/systemc.h"
#include "isa/executable.h"
#include "sim/chip.h"
#include "sim/device.h"
#include "sim/host_link.h"

namespace ipusim {

/// The whole machine as a SystemC module. It never starts the kernel, so it fits any platform.
class System : public sc_core::sc_module {
 public:
  tlm::tlm_target_socket<> host{"host"};
  sc_core::sc_out<bool> interrupt{"interrupt"};

  /// Loads `executable`, which must be valid and outlive the system.
  System(const sc_core::sc_module_name& name, const Executable& executable, DeviceOptions options)
      : sc_module(name), chip_("chip_0", executable, options), link_("host_link", executable) {
    link_.chip.bind(chip_);
    link_.interrupt.bind(interrupt);
    host.bind(link_.socket);
  }

  /// For the runs that start from now on. The entry point is the host's to choose.
  void set_run_options(RunOptions options) { chip_.set_run_options(std::move(options)); }

  /// After a run: its record, or else throws what stopped it.
  RunRecord take_record() { return chip_.take_record(); }

 private:
  Chip chip_;
  HostLink link_;
};

}  // namespace ipusim
