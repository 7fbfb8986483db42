#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "exchange/fabric.h"
#include "exchange/systemc.h"
#include "sim/chip_control.h"
#include "sim/ipu_links.h"
#include "sim/shared_state.h"
#include "sim/superstep.h"
#include "sim/sync_network.h"
#include "sim/tile.h"

namespace ipusim {

/// Tiles, their barrier and their fabric. Its processes wake once or twice a superstep.
class Chip : public sc_core::sc_module, public ChipControl, public LinkClient {
 public:
  sc_core::sc_port<GlobalSync> links{"links"};

  /// Loads chip `index` of the executable. `shared` must outlive the chip.
  Chip(const sc_core::sc_module_name& name, SharedState& shared, int index);

  /// Abandons any run in hand, and begins another at cycle 0.
  void start(uint32_t entry_point);

  int64_t instructions_retired() const;

  void end_host_transfer(const sc_core::sc_time& delay, int64_t cycles) override;
  ChipStatus status() const override { return status_; }
  uint32_t host_transfer() const override { return barrier_.transfer; }
  const sc_core::sc_event& status_changed() const override { return status_changed_; }

  bool has_program() const override { return first_running_ != nullptr; }
  void end_link_transfer(int64_t cycle) override;
  [[noreturn]] void raise(std::string_view kind, std::string_view detail) const override;

 private:
  IPUSIM_HAS_PROCESS(Chip);

  /// What the chip does when it next wakes by itself.
  using Action = void (Chip::*)();

  // Processes.
  void on_wake();
  void on_release();
  void on_failure();

  // Actions.
  void begin_run();
  void leave_host_transfer();
  void begin_superstep();
  void continue_superstep();
  void leave_barrier();

  void wake_at(int64_t cycle, Action action);
  void perform(Action action);
  void cancel_events();
  void count_host_transfer();
  void set_status(ChipStatus status);
  ChipRecorder& recorder() { return shared_.recorder->chip(index_); }

  SharedState& shared_;
  const int index_;
  SyncNetwork sync_;
  Fabric fabric_;
  std::vector<std::unique_ptr<Tile>> tiles_;
  const Tile* first_running_ = nullptr;  ///< the first with a program
  sc_core::sc_event wake_;
  sc_core::sc_event status_changed_;
  ChipStatus status_ = ChipStatus::Idle;

  // The run in hand.
  uint32_t entry_point_ = 0;
  int64_t cycle_ = 0;  ///< of the action in hand, or else of the next
  Action next_action_ = nullptr;
  std::optional<SuperstepRunner> runner_;
  SyncRequest barrier_;
  std::vector<int64_t> slices_left_;  ///< by stream
};

}  // namespace ipusim
