// Turns what the simulator sees into a RunRecord.
//
// Each chip reports its own supersteps to its ChipRecorder, but for those that end at a
// `sync external` or with the program: `cross_links` and `finish` end these for all chips at once.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "isa/executable.h"
#include "traces/chip_recorder.h"
#include "traces/run_record.h"

namespace ipusim {

class Recorder {
 public:
  /// `executable` must outlive it. `keep_slices` keeps what a trace needs.
  Recorder(const Executable& executable, bool keep_slices);

  ChipRecorder& chip(int index) { return *chips_[index]; }

  /// Every chip with a program waits at a `sync external`. The barrier opens at `release`, and
  /// the transfer ends at `end`. `bytes_sent` has an entry for each chip.
  void cross_links(int64_t release, int64_t end, std::span<const int64_t> bytes_sent);

  /// Ends the run when its last tile halted. `instructions`: all that were retired.
  RunRecord finish(int64_t instructions);

 private:
  ChipRecorder& last_to_arrive();
  void end_phase(const ChipRecorder& critical);
  void list_steps(std::vector<ChipRun>& runs);

  const Executable& executable_;
  const bool keep_slices_;
  std::vector<std::unique_ptr<ChipRecorder>> chips_;
  RunRecord record_;
};

}  // namespace ipusim
