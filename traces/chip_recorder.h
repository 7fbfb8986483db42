// Records one chip's part in a run.
//
// A superstep runs from one barrier's release to the next; the first starts at cycle 0. Cycles
// count from the start of the run. For each superstep, the calls are:
//   1. `end_host_transfer` or `end_link_transfer`, if the barrier led to one;
//   2. on the TileLog of each tile that runs, as they happen: `end_exchange`, `pass_mark`, and
//      last `arrive`;
//   3. `end_superstep`.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "isa/executable.h"
#include "traces/run_record.h"
#include "traces/tile_log.h"

namespace ipusim {

/// A link transfer, as one chip sees it.
struct LinkCrossing {
  int64_t end = 0;
  int64_t bytes_sent = 0;
  std::optional<uint32_t> step;  ///< another chip's name for it, in case this one has none
};

/// A chip's own path from one `sync external` to the next, less its wait for the other chips.
struct Phase {
  CycleCounts cycles;
  int64_t supersteps = 0;
};

struct ChipRun {
  /// A slice of step n becomes one of step `positions[n]`.
  void renumber_slices(const std::vector<int32_t>& positions);

  ChipRecord chip;
  std::vector<StepRecord> steps;  ///< those that ran. Slices refer to this list
  std::vector<TileRecord> tiles;
  std::vector<int> op_tiles;          ///< how many took part in each op
  std::optional<int64_t> slices_end;  ///< if the tiles' tracks stop early
};

class ChipRecorder {
 public:
  /// `executable` must outlive it. `keep_slices` keeps what a trace needs.
  ChipRecorder(const Executable& executable, bool keep_slices);
  ~ChipRecorder();
  ChipRecorder(const ChipRecorder&) = delete;
  ChipRecorder& operator=(const ChipRecorder&) = delete;

  /// `index` counts within the chip.
  TileLog& tile(int index) { return logs_[index]; }

  /// The host transfer that opened this superstep ended at `cycle`, and the tiles went on.
  void end_host_transfer(int64_t cycle);
  void end_link_transfer(const LinkCrossing& crossing);

  /// That of the last tile in the superstep in hand, or TileLog::kNever if none runs.
  int64_t arrival() const;

  /// The barrier let the tiles go at `release`. It waited for other chips until `last_chip`.
  void end_superstep(int64_t release, int64_t last_chip = 0);

  /// The exchange step that a tile named for the barrier just passed.
  std::optional<uint32_t> announced_exchange() const;

  /// Steps keep their cycles since the last call only if this chip's path was the critical one.
  Phase end_phase(bool is_critical);

  ChipRun finish();

 private:
  class Totals;
  std::vector<TileLog> logs_;
  std::unique_ptr<Totals> totals_;
};

}  // namespace ipusim
