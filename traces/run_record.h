// Where the cycles of one run went.
#pragma once

#include <cstdint>
#include <vector>

#include "isa/executable.h"
#include "traces/run_details.h"

namespace ipusim {

/// The critical path, split four ways. The parts add up to `total`.
struct CycleCounts {
  int64_t total = 0;
  int64_t compute = 0;
  int64_t exchange = 0;
  int64_t sync = 0;
  int64_t host = 0;

  CycleCounts& operator+=(const CycleCounts& other) {
    total += other.total;
    compute += other.compute;
    exchange += other.exchange;
    sync += other.sync;
    host += other.host;
    return *this;
  }

  bool operator==(const CycleCounts&) const = default;
};

/// `sum` + `amount` * `times`. It saturates, as a label may claim any number of flops or bytes.
inline int64_t add_claim(int64_t sum, int64_t amount, int64_t times = 1) {
  const bool overflow =
      __builtin_mul_overflow(amount, times, &amount) || __builtin_add_overflow(sum, amount, &sum);
  return overflow ? INT64_MAX : sum;
}

/// All the runs of one step on one chip.
struct StepRecord {
  StepLabel label;
  uint32_t index = 0;               ///< in Executable::steps, or past their end if unmarked
  int64_t count = 0;                ///< how often it ran
  int64_t start = 0;                ///< when the first tile first began it
  int64_t cycles = 0;               ///< on the critical path
  int64_t sync_cycles = 0;          ///< of the barriers that opened it
  int64_t longest_tile_cycles = 0;  ///< its slowest tile's, on the critical path or off it
  int tiles = 0;
  int ipu = 0;
  int64_t link_bytes = 0;       ///< that the chip sent
  int64_t all_tile_cycles = 0;  ///< summed over its tiles

  bool operator==(const StepRecord&) const = default;
};

/// The sum of the steps of one of the user's nodes, with the barriers that opened them.
struct OpRecord {
  OpLabel label;
  int64_t cycles = 0;
  int64_t flops = 0;
  int tiles = 0;

  bool operator==(const OpRecord&) const = default;
};

/// A stretch of time on a track of the trace.
struct Slice {
  static constexpr int32_t kSync = -1;
  static constexpr int32_t kIdle = -2;  ///< a whole chip waits for another

  int64_t start = 0;
  int64_t cycles = 0;
  int32_t step = kSync;  ///< in RunRecord::steps

  bool operator==(const Slice&) const = default;
};

struct TileRecord {
  int64_t compute_cycles = 0;
  int64_t exchange_cycles = 0;
  int64_t critical_cycles = 0;  ///< while it was the tile that its chip waited for
  std::vector<Slice> slices;

  bool operator==(const TileRecord&) const = default;
};

/// One chip, from a barrier's release to the next. Its cycles count from `start`.
struct TimelineSuperstep {
  /// The last tile to arrive, of a few neighbours. It is all zeros if none of them ran.
  struct Row {
    int64_t exchange_end = 0;
    int64_t arrival = 0;

    bool operator==(const Row&) const = default;
  };

  int64_t start = 0;
  int64_t host_end = 0;
  int64_t arrival = 0;    ///< of the critical tile
  int64_t last_chip = 0;  ///< when the wait for other chips ended
  int64_t release = 0;
  int critical_tile = 0;       ///< within the chip
  int64_t compute_cycles = 0;  ///< summed over all tiles
  int64_t exchange_cycles = 0;
  std::vector<Row> rows;

  bool operator==(const TimelineSuperstep&) const = default;
};

/// A chip's first supersteps. It is small enough to keep for every run.
struct Timeline {
  int tiles_per_row = 1;
  std::vector<TimelineSuperstep> supersteps;
  std::vector<Slice> path;  ///< the steps of the critical tiles
  bool is_whole = true;

  bool operator==(const Timeline&) const = default;
};

struct ChipRecord {
  CycleCounts cycles;      ///< its own path, without its waits for other chips
  int64_t link_bytes = 0;  ///< sent
  std::vector<Slice> path;
  Timeline timeline;

  bool operator==(const ChipRecord&) const = default;
};

struct RunRecord {
  CycleCounts cycles;
  int64_t instructions = 0;
  int64_t flops = 0;
  int64_t supersteps = 0;  ///< on the critical path
  int64_t link_bytes = 0;
  std::vector<StepRecord> steps;  ///< those that ran, in the order that they began
  std::vector<OpRecord> ops;      ///< all those of the executable
  std::vector<ChipRecord> chips;
  std::vector<TileRecord> tiles;

  // Slices are kept only on request, and only up to a limit.
  int64_t sliced_cycles = 0;  ///< every track covers the run up to this cycle
  RunDetails details;

  bool operator==(const RunRecord&) const = default;
};

}  // namespace ipusim
