#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "isa/executable.h"
#include "sim/engine_kind.h"
#include "support/tensor.h"
#include "traces/run_record.h"

namespace ipusim {

class TileObserver;

struct DeviceOptions {
  EngineKind engine = EngineKind::Fast;
  int threads = 0;  ///< 0: one for each core
};

using NamedTensors = std::map<std::string, HostTensor>;

struct RunOptions {
  std::string entry_point;    ///< empty: the default
  int64_t max_cycles = 0;     ///< 0: no limit
  bool record_tiles = false;  ///< keep what a trace needs
  /// Called on the caller's thread many times a second, even while a tile loops for ever, with
  /// the cycle reached. It may throw to stop the run.
  std::function<void(int64_t cycle)> on_progress;
  TraceRequest trace;                           ///< with `record_tiles`
  std::multimap<int, TileObserver*> observers;  ///< by tile; see sim/core/tile_observer.h
};

struct RunResult {
  NamedTensors outputs;
  RunRecord record;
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
