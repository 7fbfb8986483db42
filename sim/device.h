#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "isa/executable.h"
#include "sim/run_options.h"
#include "support/tensor.h"
#include "traces/run_record.h"

namespace ipusim {

using NamedTensors = std::map<std::string, HostTensor>;

struct RunResult {
  NamedTensors outputs;
  RunRecord record;
  std::vector<std::string> unsent_outputs;  ///< no `sync host` moved them, so they are zeros
};

/// A simulated machine with a program loaded. It stays usable after a run that failed.
class Device {
 public:
  explicit Device(std::shared_ptr<const Executable> executable, DeviceOptions options = {});
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  /// Throws Error for inputs that are missing, unknown or of the wrong type, and Fault.
  RunResult run(NamedTensors inputs, const RunOptions& options = {});

  HostTensor read_variable(const std::string& name);
  void write_variable(const std::string& name, HostTensor value);

 private:
  class Machine;
  std::unique_ptr<Machine> machine_;
};

}  // namespace ipusim
