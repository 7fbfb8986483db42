#include "sim/superstep.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "support/thread_pool.h"

namespace ipusim {
namespace {

/// Tiles run in slices this long, so that one that loops for ever hides no other's fault.
constexpr int64_t kSliceCycles = 1 << 20;
constexpr std::chrono::milliseconds kReportInterval{20};

constexpr size_t kFewestBatches = 32;
constexpr size_t kLargestBatch = 32;

}  // namespace

struct SuperstepRunner::Census {
  const Tile* first_running = nullptr;
  const Tile* earliest_fault = nullptr;
  bool runs_mid_exchange = false;
  int64_t last_receive = -1;  ///< the cycle of the last `sync receive` that waits
};

SuperstepRunner::Census SuperstepRunner::take_census() const {
  Census census;
  for (const std::unique_ptr<Tile>& tile : tiles_) {
    if (tile->state() == Tile::State::Receiving) {
      census.last_receive = std::max(census.last_receive, tile->cycle());
    } else if (tile->state() == Tile::State::Running) {
      if (!census.first_running) census.first_running = tile.get();
      census.runs_mid_exchange |= tile->is_exchanging();
    } else if (tile->state() == Tile::State::Faulted) {
      if (!census.earliest_fault || tile->cycle() < census.earliest_fault->cycle()) {
        census.earliest_fault = tile.get();
      }
    }
  }
  return census;
}

/// Whether no tile that still runs can send to, or hear, one that waits.
bool SuperstepRunner::exchange_is_complete(const Census& census) const {
  if (census.last_receive < 0 || census.runs_mid_exchange) return false;
  return !census.first_running || limit_ > census.last_receive + fabric_.topology().latency_bound();
}

std::optional<int64_t> SuperstepRunner::run_slice() {
  const int64_t last_limit = options_.max_cycles > 0 ? options_.max_cycles : INT64_MAX;
  reached_ = limit_;
  limit_ = std::min(reached_ + kSliceCycles, last_limit);
  advance_all([&](Tile& tile) {
    if (reached_ == start_) tile.leave_barrier(start_);
  });
  while (true) {
    const Census census = take_census();
    const bool must_stop = census.earliest_fault || (census.first_running && limit_ == last_limit);
    if (must_stop) raise_earliest_fault();
    if (exchange_is_complete(census)) {
      finish_exchange();
    } else if (census.first_running) {
      return limit_;
    } else {
      return std::nullopt;
    }
  }
}

void SuperstepRunner::finish_exchange() {
  fabric_.deliver(start_);
  if (!options_.observers.empty()) {
    for (size_t tile = 0; tile < tiles_.size(); ++tile) {
      tiles_[tile]->report_received(fabric_.received(tile));
    }
  }
  advance_all([](Tile& tile) { tile.leave_exchange(); });
}

void SuperstepRunner::raise_earliest_fault() {
  // An earlier one may lie in the exchange, or in what a tile does after it.
  if (const Tile* faulted = take_census().earliest_fault) {
    limit_ = std::min(limit_, faulted->cycle() + 1);
  }
  finish_exchange();
  const Census census = take_census();
  if (census.earliest_fault) census.earliest_fault->raise_fault();
  census.first_running->raise(
      "cycle limit", fmt::format("the program has not ended within the limit of {} cycles; "
                                 "raise --max-cycles if it needs more",
                                 options_.max_cycles));
}

void SuperstepRunner::advance_all(const std::function<void(Tile&)>& prepare) {
  const std::thread::id caller = std::this_thread::get_id();
  const size_t batch = std::clamp<size_t>(tiles_.size() / kFewestBatches, 1, kLargestBatch);
  const auto advance = [&](size_t number) {
    const size_t end = std::min((number + 1) * batch, tiles_.size());
    for (size_t index = number * batch; index < end; ++index) {
      // Never beyond the batch: another thread may be running that tile.
      if (index + 2 < end) tiles_[index + 2]->prefetch_state();
      if (index + 1 < end) tiles_[index + 1]->prefetch_work();
      if (tiles_[index]->state() == Tile::State::Receiving) fabric_.prefetch_received(index);
      prepare(*tiles_[index]);
      tiles_[index]->advance(limit_);
      if (options_.on_progress && std::this_thread::get_id() == caller) report_progress();
    }
  };
  if (options_.on_progress) report_progress();
  parallel_for((tiles_.size() + batch - 1) / batch, advance, threads_);
}

void SuperstepRunner::report_progress() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_report_) return;
  next_report_ = now + kReportInterval;
  options_.on_progress(reached_);
}

}  // namespace ipusim
