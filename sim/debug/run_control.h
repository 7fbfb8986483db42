// Decides where a debugged run stops.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "sim/debug/breakpoint.h"
#include "sim/run_options.h"

namespace ipusim::debug {

struct Focus {
  int tile = 0;
  int worker = TileFault::kSupervisor;

  bool operator==(const Focus&) const = default;
};

/// For a device with one thread, so that no tile moves while one has stopped.
class RunControl {
 public:
  struct Callbacks {
    /// The run goes on when it returns. The focus is on the thread that stopped.
    std::function<void(const std::string& why)> on_stop;
    std::function<bool()> is_interrupted;
  };

  RunControl(const Executable& executable, Callbacks callbacks);
  ~RunControl();

  /// The run will stop at its first instruction.
  void attach(RunOptions& options);

  /// Throws Error if the tile's chip has not started.
  TileView view(Focus of);

  /// The run will stop once the thread in focus has issued this often.
  void step(int64_t issues) { stepping_ = {focus, issues}; }

  /// Returns its number.
  int add(Breakpoint breakpoint);

  Focus focus;
  std::map<int, Breakpoint> breakpoints;

 private:
  class Watcher;
  struct Stepping {
    Focus thread;
    int64_t issues_left = 0;
    bool any_thread = false;  ///< of the tile: the worker has ended
  };

  void stop(Focus at, const std::string& why);

  const Executable& executable_;
  Callbacks callbacks_;
  std::vector<std::unique_ptr<Watcher>> tiles_;
  std::optional<Stepping> stepping_;
  bool has_stopped_ = false;
  int last_number_ = 0;
};

}  // namespace ipusim::debug
