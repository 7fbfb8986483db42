#include "sim/chip.h"

#include <algorithm>
#include <utility>

#include "sim/kernel.h"
#include "support/error.h"
#include "support/text.h"
#include "support/thread_pool.h"

namespace ipusim {

Chip::Chip(const sc_core::sc_module_name& name, const Executable& executable, DeviceOptions options)
    : sc_module(name),
      executable_(executable),
      threads_(options.threads),
      clock_(executable.target.clock_hz),
      memory_(executable.target, threads_),
      code_(executable.target, executable.blobs),
      sync_("sync", clock_, executable.target.sync_cycles),
      fabric_("fabric", executable.target, threads_) {
  for (int index = 0; index < executable.target.tiles; ++index) {
    const std::string tile_name = fmt::format("tile_{}", index);
    tiles_.push_back(
        std::make_unique<Tile>(tile_name.c_str(), executable, index, memory_.tile(index)));
    sync_.tiles.bind(*tiles_.back());
    fabric_.tiles.bind(*tiles_.back());
  }

  SC_METHOD(on_start);
  sensitive << started_;
  dont_initialize();
  SC_METHOD(on_release);
  sensitive << sync_.released();
  dont_initialize();
  SC_METHOD(on_host_done);
  sensitive << host_done_;
  dont_initialize();

  const Kernel::Pause pause;
  const auto load = [&](size_t index) { tiles_[index]->load(code_, options.engine); };
  parallel_for(tiles_.size(), load, threads_);
}

RunRecord Chip::take_record() {
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  ensure(status_ == ChipStatus::Ended, "a run has ended before its record is taken");
  return std::move(record_);
}

void Chip::start(uint32_t entry_point, const sc_core::sc_time& delay) {
  sync_.cancel();
  host_done_.cancel();
  started_.cancel();
  entry_point_ = entry_point;
  error_ = nullptr;
  set_status(ChipStatus::Running);
  started_.notify(delay);
}

void Chip::end_host_transfer(const sc_core::sc_time& delay, int64_t cycles) {
  set_status(ChipStatus::Running);
  host_done_.notify(delay + clock_.duration(cycles));
}

void Chip::set_status(ChipStatus status) {
  status_ = status;
  status_changed_.notify(sc_core::SC_ZERO_TIME);
}

/// An exception that left a process would end the whole simulation.
template <typename Work>
void Chip::guarded(Work work) {
  try {
    work();
  } catch (...) {
    error_ = std::current_exception();
    sync_.cancel();
    set_status(ChipStatus::Failed);
  }
}

void Chip::on_start() {
  guarded([&] {
    clock_.restart();
    recorder_.emplace(executable_, options_.record_tiles);
    runner_.emplace(tiles_, fabric_, options_, threads_);
    slices_left_.assign(executable_.streams.size(), 0);
    for (const uint32_t stream : executable_.entry_points[entry_point_].streams) {
      slices_left_[stream] = executable_.streams[stream].slices;
    }
    for (int index = 0; index < std::ssize(tiles_); ++index) {
      tiles_[index]->start(entry_point_, recorder_->tile(index));
    }
    run_superstep();
  });
}

void Chip::on_release() {
  guarded([&] {
    if (!barrier_.zone) {
      int64_t instructions = 0;
      for (const std::unique_ptr<Tile>& tile : tiles_) instructions += tile->instructions_retired();
      record_ = recorder_->finish(instructions);
      return set_status(ChipStatus::Ended);
    }
    recorder_->end_superstep(clock_.now());
    if (barrier_.zone == Zone::Internal) return run_superstep();
    count_host_transfer();
    set_status(ChipStatus::WaitingForHost);
  });
}

void Chip::on_host_done() {
  guarded([&] {
    recorder_->end_host_transfer(clock_.now());
    run_superstep();
  });
}

void Chip::run_superstep() {
  const int64_t start = clock_.now();
  {
    const Kernel::Pause pause;
    runner_->run(start);
  }
  barrier_ = sync_.gather();
}

void Chip::count_host_transfer() {
  const auto refuse = [&](const std::string& detail) {
    const auto waits = [](const auto& tile) { return tile->state() == Tile::State::Resting; };
    (*std::ranges::find_if(tiles_, waits))->raise("bad host transfer", detail);
  };
  const uint32_t transfer = barrier_.host_transfer;
  if (transfer >= executable_.host_transfers.size()) {
    refuse(fmt::format("HOST_TRANSFER is {}, but the program has {}", transfer,
                       counted(std::ssize(executable_.host_transfers), "host transfer")));
  }
  const EntryPoint& entry = executable_.entry_points[entry_point_];
  for (const uint32_t index : executable_.host_transfers[transfer].streams) {
    if (slices_left_[index]-- > 0) continue;
    const Stream& stream = executable_.streams[index];
    const std::string name = printable(stream.mapping.name);
    if (std::ranges::count(entry.streams, index) == 0) {
      refuse(fmt::format("'{}' is no stream of entry point '{}'", name, printable(entry.name)));
    }
    refuse(fmt::format("stream '{}' has {}, and the run has moved them all", name,
                       counted(stream.slices, "slice")));
  }
}

}  // namespace ipusim
