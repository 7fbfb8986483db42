// Turns what the simulator sees into a RunRecord.
//
// A superstep runs from one barrier's release to the next; the first starts at cycle 0. Cycles
// count from the start of the run. For each superstep, the simulator calls:
//   1. `end_host_transfer`, if the barrier was a `sync host`;
//   2. on the TileLog of each tile that runs, as they happen: `end_exchange`, `pass_mark`, and
//      last `arrive`;
//   3. `end_superstep`, or `finish` if every tile has halted.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "isa/executable.h"
#include "traces/run_record.h"

namespace ipusim {

/// One tile's part in the current superstep. Different tiles' logs may be written by different
/// threads at once. Its size is bounded, however long the tile loops.
class TileLog {
 public:
  /// The supervisor reached a StepMark, of any kind. The mark of an exchange or host step names
  /// the start of the next superstep.
  void pass_mark(uint32_t step, int64_t cycle);

  /// The tile's part in the exchange is over. A tile that takes no part leaves this out.
  void end_exchange(int64_t cycle);

  /// The tile reached the barrier, or halted.
  void arrive(int64_t cycle) { arrival_ = cycle; }

 private:
  friend class Recorder;
  static constexpr int64_t kNever = -1;

  /// From a mark to the next. Once there are many, the passes of one step share a stretch.
  struct Stretch {
    uint32_t step = 0;
    int64_t start = 0;
    int64_t cycles = 0;
    int64_t passes = 0;
  };

  void close_stretch(int64_t cycle);
  void clear();

  std::vector<Stretch> stretches_;
  size_t open_ = 0;  ///< the stretch of the last mark
  int64_t opened_at_ = 0;
  bool folded_ = false;
  int64_t exchange_end_ = kNever;
  int64_t arrival_ = kNever;
};

class Recorder {
 public:
  /// `executable` must outlive it. `keep_slices` keeps what a trace needs.
  Recorder(const Executable& executable, bool keep_slices);
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  TileLog& tile(int index) { return logs_[index]; }

  /// The host transfer that opened this superstep ended at `cycle`, and the tiles went on.
  void end_host_transfer(int64_t cycle);

  /// The barrier let the tiles go at `release`.
  void end_superstep(int64_t release);

  /// Ends the last superstep when its last tile halted. `instructions`: all that were retired.
  RunRecord finish(int64_t instructions);

 private:
  class Totals;
  std::vector<TileLog> logs_;
  std::unique_ptr<Totals> totals_;
};

}  // namespace ipusim
