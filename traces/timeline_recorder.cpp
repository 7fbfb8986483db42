#include "traces/timeline_recorder.h"

#include <algorithm>
#include <utility>

#include "support/arithmetic.h"

namespace ipusim {
namespace {

// The chips share these, which keep the timeline in a profile to about 4 MB.
constexpr int kRows = 96;
constexpr size_t kMostCells = 300'000;
constexpr size_t kMostSupersteps = 4096;
constexpr size_t kMostSlices = 32'768;

constexpr int kFewestRows = 8;

}  // namespace

TimelineRecorder::TimelineRecorder(const Target& target)
    : timeline_{
          static_cast<int>(ceil_div(target.tiles, std::max(kRows / target.ipus, kFewestRows)))},
      rows_(ceil_div(target.tiles, timeline_.tiles_per_row)),
      most_supersteps_(std::min(kMostSupersteps, kMostCells / rows_) / target.ipus),
      most_slices_(kMostSlices / target.ipus) {}

void TimelineRecorder::begin(TimelineSuperstep superstep, bool is_folded) {
  timeline_.is_whole = timeline_.is_whole && !is_folded &&
                       timeline_.supersteps.size() < most_supersteps_ &&
                       timeline_.path.size() < most_slices_;
  if (!timeline_.is_whole) return;
  superstep.rows.resize(rows_);
  timeline_.supersteps.push_back(std::move(superstep));
}

void TimelineRecorder::add_tile(size_t tile, int64_t exchange_end, int64_t arrival) {
  if (!timeline_.is_whole) return;
  TimelineSuperstep& superstep = timeline_.supersteps.back();
  TimelineSuperstep::Row& row = superstep.rows[tile / timeline_.tiles_per_row];
  if (arrival - superstep.start <= row.arrival) return;
  row = {exchange_end - superstep.start, arrival - superstep.start};
}

void TimelineRecorder::add_work(bool is_compute, int64_t cycles) {
  if (!timeline_.is_whole) return;
  TimelineSuperstep& superstep = timeline_.supersteps.back();
  (is_compute ? superstep.compute_cycles : superstep.exchange_cycles) += cycles;
}

void TimelineRecorder::add_to_path(const Slice& slice) {
  if (timeline_.is_whole && slice.cycles > 0) timeline_.path.push_back(slice);
}

Timeline TimelineRecorder::finish() { return std::move(timeline_); }

}  // namespace ipusim
