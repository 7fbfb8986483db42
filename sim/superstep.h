#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "exchange/fabric.h"
#include "sim/run_options.h"
#include "sim/tile.h"

namespace ipusim {

/// Takes the tiles of a chip from one barrier to the next, on the thread pool and ahead of
/// simulated time. Tile memory is private, so only the exchange needs them to meet on the way.
class SuperstepRunner {
 public:
  /// All that is passed by reference must outlive it.
  SuperstepRunner(std::span<const std::unique_ptr<Tile>> tiles, Fabric& fabric,
                  const RunOptions& options, int threads)
      : tiles_(tiles), fabric_(fabric), options_(options), threads_(threads) {}

  /// The next slice will release the tiles in cycle `start`.
  void begin(int64_t start) { start_ = limit_ = start; }

  /// Brings all the tiles to rest, or else returns the cycle at which it paused them. Throws the
  /// earliest Fault.
  std::optional<int64_t> run_slice();

 private:
  struct Census;

  Census take_census() const;
  void advance_all(const std::function<void(Tile&)>& prepare);
  void finish_exchange();
  [[noreturn]] void raise_earliest_fault();
  bool exchange_is_complete(const Census& census) const;
  void report_progress();

  const std::span<const std::unique_ptr<Tile>> tiles_;
  Fabric& fabric_;
  const RunOptions& options_;
  const int threads_;
  int64_t start_ = 0;
  int64_t reached_ = 0;  ///< by every tile that still runs
  int64_t limit_ = 0;
  std::chrono::steady_clock::time_point next_report_;
};

}  // namespace ipusim
