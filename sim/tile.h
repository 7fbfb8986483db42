#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "exchange/fabric.h"
#include "exchange/systemc.h"
#include "isa/executable.h"
#include "sim/core/tile_core.h"
#include "sim/instruction_tracer.h"
#include "sim/observer_group.h"
#include "sim/run_options.h"
#include "sim/sync_network.h"
#include "traces/tile_log.h"

namespace ipusim {

/// A tile core with its connections to the chip. It has no process of its own: its chip calls it,
/// on any thread.
class Tile final : public sc_core::sc_module, public FabricClient, public SyncClient {
 public:
  enum class State : uint8_t {
    Unused,  ///< it has no program
    Running,
    Receiving,  ///< at `sync receive`, until the fabric has delivered
    Resting,    ///< at a barrier or at its end
    Faulted,
  };

  /// `index` counts across the machine. `executable` and `memory` must outlive it.
  Tile(const sc_core::sc_module_name& name, const Executable& executable, int index,
       std::span<std::byte> memory);

  /// Copies the image into memory. `code` must outlive the tile.
  void load(const CodeCache& code, EngineKind engine);

  /// Begins a run at cycle 0. `log` and `details` must last as long as the run.
  void start(uint32_t entry_point, TileLog& log, const RunOptions& options, RunDetails& details);

  void leave_barrier(int64_t cycle);
  void leave_exchange();

  /// Tells its observers.
  void report_received(std::span<const WordCopy> copies);

  /// Runs until it stops, or up to `cycle_limit`.
  void advance(int64_t cycle_limit);

  void prefetch_state() const {
    if (core_) core_->prefetch_state();
  }
  void prefetch_work() const;

  State state() const { return state_; }
  int64_t cycle() const { return state_ == State::Faulted ? fault_.cycle : stop_.cycle; }
  bool is_exchanging() const { return exchange_key_ != kTakesNoPart; }
  int64_t instructions_retired() const { return core_ ? core_->instructions_retired() : 0; }

  /// Throws the Fault of a tile that has faulted.
  [[noreturn]] void raise_fault() const;

  std::byte* memory() override { return memory_.data(); }
  uint32_t exchange_key() const override { return exchange_key_; }
  ExchangeSide exchange_side() override;
  void fail_to_receive(ReceiveFault fault) override;
  std::optional<SyncRequest> sync_request() const override;
  [[noreturn]] void raise(std::string_view kind, std::string_view detail) const override;

 private:
  void log_marks();
  void set_fault(TileFault fault);

  const Executable& executable_;
  const int index_;
  const std::span<std::byte> memory_;
  std::optional<TileCore> core_;
  std::optional<InstructionTracer> tracer_;
  ObserverGroup observers_;
  TileLog* log_ = nullptr;
  State state_ = State::Unused;
  uint32_t exchange_key_ = kTakesNoPart;
  TileStop stop_;
  std::optional<uint32_t> step_;
  TileFault fault_;
};

}  // namespace ipusim
