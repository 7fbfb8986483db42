// Follows untrusted bits through a tile. It needs no rule for each instruction: one that reads such
// bits is tried again with other values in them, and whatever changes is tainted.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "sim/check/cells.h"
#include "sim/check/tainted_memory.h"
#include "sim/core/tile_observer.h"

namespace ipusim::check {

/// Each issue is `begin`, then its parts, then `end`. They all see the registers as they were.
class Taint {
 public:
  Taint(const Target& target, uint32_t blank);

  TaintedMemory& memory() { return memory_; }

  /// Registers and weights start a run as zero.
  void restart();
  void trust_weights() {
    weight_bits_ = {};
    has_tainted_weights_ = false;
  }

  void begin(const IssueView& issue);
  void end();

  /// For each half of the issue. If tainted bits decide where it goes, which address it uses or
  /// what the supervisor does, returns why they are tainted.
  const Suspicion* compute(const DecodedInstruction& instruction);

  bool reads_taint(const DecodedInstruction& instruction) const;

  /// `unwritten` is the reason for words that have none.
  void load(const MemoryAccess& access, const Suspicion& unwritten);
  void store(const MemoryAccess& access);

  /// Taints what the issue leaves in a cell, or all that it loads.
  void taint(int cell, uint32_t bits, const Suspicion& reason);
  void taint(const MemoryAccess& load, const Suspicion& reason);

 private:
  static constexpr int kWeightCells = 2 * kMaxAmpUnits * kWeightWordsPerUnit;

  struct Thread {
    std::array<uint32_t, kCells> bits{};
    uint32_t registers = 0;  ///< a bit for each that is tainted
    bool accumulators = false;
    std::array<Suspicion, kRegisterCells + 1> reasons;  ///< the accumulators share the last
  };

  struct Change {
    int cell = 0;
    uint32_t bits = 0;
    Suspicion reason;
  };

  const Suspicion* reason_in(uint32_t registers, const Effects& effects) const;
  Context disturbed(int trial, uint32_t registers, const Effects& effects);
  bool moves_address(const DecodedInstruction& instruction, uint32_t registers);
  /// Says whether the instruction's course changes too.
  bool spread(const DecodedInstruction& instruction, RegisterUse use, const Suspicion& reason);
  void put(const MemoryAccess& load, int word, uint32_t bits, const Suspicion& reason);

  TaintedMemory memory_;
  std::vector<Thread> threads_;  ///< the supervisor, then the workers
  std::array<uint32_t, kWeightCells> weight_bits_{};
  Suspicion weight_reason_;
  bool has_tainted_weights_ = false;
  Weights trial_weights_;

  // The issue in hand.
  const Context* context_ = nullptr;
  Thread* thread_ = nullptr;
  uint32_t written_ = 0;
  bool writes_accumulators_ = false;
  std::vector<Change> changes_;
};

}  // namespace ipusim::check
