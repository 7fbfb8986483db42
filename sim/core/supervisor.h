#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "sim/core/exchange_recorder.h"
#include "sim/core/supervisor_op.h"
#include "sim/core/tile_state.h"
#include "traces/run_details.h"

namespace ipusim {

/// A tile's supervisor. It issues in the cycles that no worker owns, and feels the pipeline.
class Supervisor final : private SupervisorPort {
 public:
  Supervisor(TileState& tile, std::span<const StepMark> marks);

  void start(uint32_t entry, int64_t cycle);
  void resume(int64_t cycle);
  void log_workers(BoundedLog<WorkerSpan>* log);

  /// Issues one instruction if it can before `limit`, and says whether it did. Every worker
  /// must have been run up to `limit`. A fault is recorded in the tile.
  bool step(int64_t limit);

  /// Steps until it starts a worker, and says whether it did so before it stopped or met `limit`.
  bool run_to_launch(int64_t limit);

  /// A short cut: right after a barrier, issues a whole ExchangeScript at once.
  void run_exchange_script(int64_t limit);

  /// Asks the host's cache for what the tile is likely to touch once it resumes.
  void prefetch() const;

  bool has_busy_workers() const { return workers_free_from_ == kNever; }

  const std::optional<TileStop>& stop() const { return stop_; }
  const Context& context() const { return context_; }
  uint32_t pc() const { return pc_; }
  int64_t retired() const { return retired_; }
  uint32_t host_transfer() const { return csrs_.host_transfer; }
  uint32_t link_transfer() const { return csrs_.link_transfer; }
  const ExchangeEvents& exchange_events() { return exchange_.events(); }
  uint32_t exchange_script() const { return exchange_.script_pc(); }
  std::vector<PassedMark>& passed_marks() { return passed_marks_; }

 private:
  struct Csrs {
    uint32_t fp_ictl = 0;
    uint32_t weight_pointer = 0;
    uint32_t host_transfer = 0;
    uint32_t link_transfer = 0;
  };

  bool step(SupervisorDecoder& decoder, int64_t limit);
  /// If the last instruction loaded weights, issues at once those that load the next ones.
  void finish_weight_loads(int64_t limit);
  int64_t unblocked_from(const SupervisorOp& op) const;
  int64_t first_free_slot(int64_t cycle) const;
  uint32_t unmarked_end() const;
  void issue(const SupervisorOp& op, int64_t cycle);
  void issue_observed(const SupervisorOp& op, int64_t cycle);
  void follow_flow();
  void jump(uint32_t address);
  void stall() { ready_ = context_.cycle + tile_.target.supervisor_latency; }
  void stop_at(StopReason reason);
  void log_ended(const Worker& worker);
  void require_idle_workers(std::string_view what) const;
  void launch(Worker& worker, uint32_t entry, uint32_t vertex_base);

  uint32_t read_csr(Csr csr) override;
  void write_csr(Csr csr, uint32_t value) override;
  void launch_one(uint32_t entry, uint32_t vertex_base) override;
  void launch_all(uint32_t entry, uint32_t vertex_base, uint32_t stride) override;
  void sync(Zone zone) override;
  void load_weights(int first_word, int words) override;
  void idle(int cycles) override;
  void send(int words, uint32_t address, bool is_wide) override;
  void continue_send(int words) override;
  void set_receive_pointer(uint32_t address) override;
  void set_source(uint32_t tile) override;

  TileState& tile_;
  Context context_;
  Csrs csrs_;
  ExchangeRecorder exchange_;

  uint32_t pc_ = 0;
  CodeSegment segment_;            ///< the last that it fetched from
  int64_t ready_ = 0;              ///< the earliest cycle for the next instruction
  int64_t workers_free_from_ = 0;  ///< all of them; kNever until that is known
  std::array<int64_t, kZeroRegister + 1> register_ready_{};
  int64_t retired_ = 0;
  uint32_t last_vertex_ = 0;
  std::optional<TileStop> stop_;

  // What the last instruction did.
  bool left_barrier_ = false;
  bool launched_ = false;
  int weight_words_loaded_ = 0;
  int next_weight_word_ = 0;

  std::span<const StepMark> marks_;
  std::span<const StepMark> marks_ahead_;  ///< those from `pc_` on
  std::vector<PassedMark> passed_marks_;

  BoundedLog<WorkerSpan>* worker_log_ = nullptr;
  std::vector<std::optional<WorkerSpan>> unlogged_;  ///< each worker's last launch
};

}  // namespace ipusim
