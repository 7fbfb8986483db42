#include "traces/tile_log.h"

#include <algorithm>

namespace ipusim {
namespace {

/// Beyond this many marks in a superstep, a tile must be looping over them.
constexpr size_t kMostStretches = 4096;

}  // namespace

void TileLog::pass_mark(uint32_t step, int64_t cycle) {
  close_stretch(cycle);
  open_ = stretches_.size();
  if (stretches_.size() >= kMostStretches) {
    const auto last = std::find_if(stretches_.rbegin(), stretches_.rend(),
                                   [&](const Stretch& stretch) { return stretch.step == step; });
    if (last != stretches_.rend()) open_ = stretches_.rend() - last - 1;
  }
  if (open_ == stretches_.size()) {
    stretches_.push_back({.step = step, .start = cycle});
  } else {
    folded_ = true;
  }
  ++stretches_[open_].passes;
  opened_at_ = cycle;
}

void TileLog::end_exchange(int64_t cycle) {
  // All the time so far was the exchange's, whatever marks it passed.
  for (Stretch& stretch : stretches_) {
    stretch.start = cycle;
    stretch.cycles = 0;
  }
  opened_at_ = cycle;
  exchange_end_ = cycle;
}

void TileLog::close_stretch(int64_t cycle) {
  if (!stretches_.empty()) stretches_[open_].cycles += cycle - opened_at_;
}

void TileLog::clear() {
  stretches_.clear();
  folded_ = false;
  exchange_end_ = kNever;
  arrival_ = kNever;
}

}  // namespace ipusim
