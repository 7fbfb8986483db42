#pragma once

#include <memory>
#include <tlm>
#include <utility>
#include <vector>

#include "exchange/systemc.h"
#include "isa/executable.h"
#include "sim/chip.h"
#include "sim/device.h"
#include "sim/host_link.h"
#include "sim/ipu_links.h"
#include "sim/shared_state.h"

namespace ipusim {

/// The whole machine as a SystemC module. It never starts the kernel, so it fits any platform.
class System : public sc_core::sc_module, public MachineControl {
 public:
  // One of each for each chip.
  sc_core::sc_vector<tlm::tlm_target_socket<>> host;
  sc_core::sc_vector<sc_core::sc_out<bool>> interrupt;

  /// Loads `executable`, which must be valid and outlive the system.
  System(const sc_core::sc_module_name& name, const Executable& executable, DeviceOptions options);

  /// For the runs that start from now on. The entry point is the host's to choose.
  void set_run_options(RunOptions options);

  /// After a run: its record, or else throws what stopped it.
  RunRecord take_record();

  void start(uint32_t entry_point, const sc_core::sc_time& delay) override;
  bool is_running() const override;
  MachineMemory& memory() override { return shared_.memory; }

 private:
  SharedState shared_;
  RunDetails traced_details_;  ///< the empty logs that each run starts with
  IpuLinks links_;
  std::vector<std::unique_ptr<Chip>> chips_;
  std::vector<std::unique_ptr<HostLink>> host_links_;
};

}  // namespace ipusim
