#include "sim/chip.h"

#include <algorithm>
#include <utility>

#include "sim/kernel.h"
#include "support/error.h"
#include "support/text.h"
#include "support/thread_pool.h"

namespace ipusim {

Chip::Chip(const sc_core::sc_module_name& name, SharedState& shared, int index)
    : sc_module(name),
      shared_(shared),
      index_(index),
      sync_("sync", shared.clock, shared.executable.target.sync_cycles,
            index * shared.executable.target.tiles),
      fabric_("fabric", shared.executable.target, shared.device.threads) {
  const Executable& executable = shared.executable;
  const int count = executable.target.tiles;
  for (int tile = index * count; tile < (index + 1) * count; ++tile) {
    const std::string tile_name = fmt::format("tile_{}", tile);
    tiles_.push_back(
        std::make_unique<Tile>(tile_name.c_str(), executable, tile, shared.memory.tile(tile)));
    sync_.tiles.bind(*tiles_.back());
    fabric_.tiles.bind(*tiles_.back());
    if (!first_running_ && !executable.tiles[tile].entries.empty()) {
      first_running_ = tiles_.back().get();
    }
  }

  SC_METHOD(on_wake);
  sensitive << wake_;
  dont_initialize();
  SC_METHOD(on_release);
  sensitive << sync_.released();
  dont_initialize();
  SC_METHOD(on_failure);
  sensitive << shared.failure.happened();
  dont_initialize();

  const Kernel::Pause pause;
  const auto load = [&](size_t tile) { tiles_[tile]->load(shared.code, shared.device.engine); };
  parallel_for(tiles_.size(), load, shared.device.threads);
}

void Chip::start(uint32_t entry_point) {
  cancel_events();
  entry_point_ = entry_point;
  if (!has_program()) return set_status(ChipStatus::Ended);
  set_status(ChipStatus::Running);
  wake_at(0, &Chip::begin_run);
}

int64_t Chip::instructions_retired() const {
  int64_t instructions = 0;
  for (const std::unique_ptr<Tile>& tile : tiles_) instructions += tile->instructions_retired();
  return instructions;
}

void Chip::end_host_transfer(const sc_core::sc_time& delay, int64_t cycles) {
  set_status(ChipStatus::Running);
  const int64_t answered = std::max(cycle_, shared_.clock.first_cycle_after(delay));
  wake_at(answered + cycles, &Chip::leave_host_transfer);
}

void Chip::end_link_transfer(int64_t cycle) { wake_at(cycle, &Chip::begin_superstep); }

void Chip::raise(std::string_view kind, std::string_view detail) const {
  first_running_->raise(kind, detail);
}

void Chip::set_status(ChipStatus status) {
  status_ = status;
  status_changed_.notify(sc_core::SC_ZERO_TIME);
}

void Chip::wake_at(int64_t cycle, Action action) {
  cycle_ = cycle;
  next_action_ = action;
  wake_.notify(shared_.clock.time_until(cycle));
}

void Chip::cancel_events() {
  sync_.cancel();
  wake_.cancel();
}

/// An exception that left a process would end the whole simulation.
void Chip::perform(Action action) {
  if (shared_.failure.has_happened()) return;
  try {
    (this->*action)();
  } catch (...) {
    shared_.failure.note_current();
  }
}

// A host may write START after an event has fired, but before its process has run. It is then too
// late to cancel, so each process checks that its event is one of the run in hand.

void Chip::on_wake() {
  if (shared_.clock.time_until(cycle_) != sc_core::SC_ZERO_TIME) return;
  wake_.cancel();
  perform(std::exchange(next_action_, nullptr));
}

void Chip::on_release() {
  if (next_action_ == nullptr) perform(&Chip::leave_barrier);
}

void Chip::on_failure() {
  if (!shared_.failure.has_happened()) return;
  cancel_events();
  set_status(ChipStatus::Failed);
}

void Chip::begin_run() {
  const Executable& executable = shared_.executable;
  fabric_.log_to(shared_.run.record_tiles ? &shared_.details : nullptr, index_);
  runner_.emplace(tiles_, fabric_, shared_.run, shared_.device.threads);
  slices_left_.assign(executable.streams.size(), 0);
  for (const uint32_t stream : executable.entry_points[entry_point_].streams) {
    slices_left_[stream] = executable.streams[stream].slices;
  }
  for (int tile = 0; tile < std::ssize(tiles_); ++tile) {
    tiles_[tile]->start(entry_point_, recorder().tile(tile), shared_.run, shared_.details);
  }
  begin_superstep();
}

void Chip::leave_barrier() {
  if (!barrier_.zone) set_status(ChipStatus::Ended);
  if (!barrier_.zone || barrier_.zone == Zone::External) return links->arrive(index_, barrier_);
  recorder().end_superstep(cycle_);
  if (barrier_.zone == Zone::Internal) return begin_superstep();
  count_host_transfer();
  set_status(ChipStatus::WaitingForHost);
}

void Chip::leave_host_transfer() {
  recorder().end_host_transfer(cycle_);
  begin_superstep();
}

void Chip::begin_superstep() {
  runner_->begin(cycle_);
  continue_superstep();
}

/// Between the slices of a long superstep, the other chips have their turn.
void Chip::continue_superstep() {
  std::optional<int64_t> paused_at;
  {
    const Kernel::Pause pause;
    paused_at = runner_->run_slice();
  }
  if (paused_at) {
    wake_at(*paused_at, &Chip::continue_superstep);
  } else {
    barrier_ = sync_.gather();
    cycle_ = barrier_.cycle = std::max(cycle_, barrier_.cycle);
  }
}

void Chip::count_host_transfer() {
  const Executable& executable = shared_.executable;
  const auto refuse = [&](const std::string& detail) { raise("bad host transfer", detail); };
  const uint32_t transfer = barrier_.transfer;
  if (transfer >= executable.host_transfers.size()) {
    refuse(fmt::format("HOST_TRANSFER is {}, but the program has {}", transfer,
                       counted(std::ssize(executable.host_transfers), "host transfer")));
  }
  const EntryPoint& entry = executable.entry_points[entry_point_];
  for (const uint32_t index : executable.host_transfers[transfer].streams) {
    if (slices_left_[index]-- > 0) continue;
    const Stream& stream = executable.streams[index];
    const std::string name = printable(stream.mapping.name);
    if (std::ranges::count(entry.streams, index) == 0) {
      refuse(fmt::format("'{}' is no stream of entry point '{}'", name, printable(entry.name)));
    }
    refuse(fmt::format("stream '{}' has {}, and the run has moved them all", name,
                       counted(stream.slices, "slice")));
  }
}

}  // namespace ipusim
