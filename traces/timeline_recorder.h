#pragma once

#include <cstddef>
#include <cstdint>

#include "isa/target.h"
#include "traces/run_record.h"

namespace ipusim {

/// Keeps one chip's Timeline, until it is full.
class TimelineRecorder {
 public:
  explicit TimelineRecorder(const Target& target);

  /// `is_folded`: the critical tile passed too many steps to say when each began.
  void begin(TimelineSuperstep superstep, bool is_folded);

  // These add to the superstep last begun. Cycles count from the start of the run.
  void add_tile(size_t tile, int64_t exchange_end, int64_t arrival);
  void add_work(bool is_compute, int64_t cycles);
  void add_to_path(const Slice& slice);

  Timeline finish();

 private:
  Timeline timeline_;
  size_t rows_;
  size_t most_supersteps_;
  size_t most_slices_;
};

}  // namespace ipusim
