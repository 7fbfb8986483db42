#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "sim/engine_kind.h"
#include "traces/run_details.h"

namespace ipusim {

class TileObserver;

struct DeviceOptions {
  EngineKind engine = EngineKind::Fast;
  int threads = 0;  ///< 0: one for each core
};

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

}  // namespace ipusim
