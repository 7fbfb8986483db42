// The machine as a part of any SystemC platform. docs/embedding.md is its manual.
#pragma once

#include <memory>
#include <tlm>

#include "exchange/systemc.h"
#include "isa/executable.h"
#include "sim/device.h"
#include "sim/host_map.h"
#include "traces/run_record.h"

namespace ipusim {

/// The chips of an executable's target, with it loaded. It never starts or stops the kernel.
class System : public sc_core::sc_module {
 public:
  // One of each for each chip.
  sc_core::sc_vector<tlm::tlm_target_socket<>> host{"host"};
  sc_core::sc_vector<sc_core::sc_out<bool>> interrupt{"interrupt"};

  /// Throws Error if `executable` or `options` is not valid.
  System(const sc_core::sc_module_name& name, std::shared_ptr<const Executable> executable,
         DeviceOptions options = {});
  ~System() override;

  const Executable& executable() const;

  /// For the runs that start from now on. The entry point is the host's to choose.
  void set_run_options(RunOptions options);

  /// Once every chip has ended, the run's record, which can be taken once. After a run that
  /// failed, this throws what stopped it, such as a Fault. Otherwise it throws Error.
  RunRecord take_record();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace ipusim
