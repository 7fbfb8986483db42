#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <vector>

#include "exchange/fabric.h"
#include "exchange/systemc.h"
#include "isa/executable.h"
#include "sim/chip_control.h"
#include "sim/chip_memory.h"
#include "sim/core/code_cache.h"
#include "sim/cycle_clock.h"
#include "sim/device.h"
#include "sim/superstep.h"
#include "sim/sync_network.h"
#include "sim/tile.h"
#include "traces/recorder.h"

namespace ipusim {

/// Tiles, their barrier and their fabric. Its processes wake once or twice a superstep.
class Chip : public sc_core::sc_module, public ChipControl {
 public:
  /// Loads `executable`, which must be valid and outlive the chip.
  Chip(const sc_core::sc_module_name& name, const Executable& executable, DeviceOptions options);

  /// For the runs that start from now on. The entry point is the host's to choose.
  void set_run_options(RunOptions options) { options_ = std::move(options); }

  /// After a run: its record, or else throws what stopped it.
  RunRecord take_record();

  void start(uint32_t entry_point, const sc_core::sc_time& delay) override;
  void end_host_transfer(const sc_core::sc_time& delay, int64_t cycles) override;
  ChipStatus status() const override { return status_; }
  uint32_t host_transfer() const override { return barrier_.host_transfer; }
  const sc_core::sc_event& status_changed() const override { return status_changed_; }
  ChipMemory& memory() override { return memory_; }

 private:
  IPUSIM_HAS_PROCESS(Chip);

  // Processes.
  void on_start();
  void on_release();
  void on_host_done();

  template <typename Work>
  void guarded(Work work);
  void run_superstep();
  void count_host_transfer();
  void set_status(ChipStatus status);

  const Executable& executable_;
  const int threads_;
  RunOptions options_;
  CycleClock clock_;
  ChipMemory memory_;
  CodeCache code_;
  SyncNetwork sync_;
  Fabric fabric_;
  std::vector<std::unique_ptr<Tile>> tiles_;
  sc_core::sc_event started_;
  sc_core::sc_event host_done_;
  sc_core::sc_event status_changed_;
  ChipStatus status_ = ChipStatus::Idle;

  // The run in hand.
  uint32_t entry_point_ = 0;
  std::optional<Recorder> recorder_;
  std::optional<SuperstepRunner> runner_;
  SyncRequest barrier_;
  std::vector<int64_t> slices_left_;  ///< by stream
  RunRecord record_;
  std::exception_ptr error_;
};

}  // namespace ipusim
