// The parts of a tile that the supervisor, the workers and the engines share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "isa/machine/context.h"
#include "isa/machine/instruction_fault.h"
#include "sim/core/code_map.h"
#include "sim/core/tile_core.h"

namespace ipusim {

inline constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

struct RepeatState {
  uint32_t remaining = 0;  ///< passes, the one in hand included; 0 outside a loop
  uint32_t first = 0;
  uint32_t end = 0;
};

/// Worker n has the cycles that leave n when divided by the number of workers.
struct Worker {
  Context context;
  uint32_t pc = 0;
  RepeatState repeat;
  int64_t next_cycle = kNever;  ///< of its next issue; kNever once it has ended
  int64_t free_from = 0;        ///< the cycle after its last slot; kNever until that is known
  int64_t retired = 0;

  /// Its exit has issued, and `next_cycle` has moved past it.
  void end(int workers) {
    free_from = next_cycle - workers + 1;
    next_cycle = kNever;
  }
};

struct TileState {
  TileState(const Target& target, int tile, std::span<std::byte> bytes, const TileImage& image,
            std::span<const Blob> blobs);
  TileState(const TileState&) = delete;
  TileState& operator=(const TileState&) = delete;

  /// Leaves memory and the random generators as they are.
  void reset();

  /// Keeps the earliest.
  void record_fault(const InstructionFault& error, int worker, int64_t cycle, uint32_t pc);

  /// Nothing issues after a fault.
  int64_t horizon(int64_t limit) const { return fault ? std::min(limit, fault->cycle) : limit; }

  /// The first cycle from `cycle` on that belongs to a worker.
  int64_t slot_of(int worker, int64_t cycle) const {
    const int64_t ahead = worker - cycle % target.workers;
    return cycle + (ahead < 0 ? ahead + target.workers : ahead);
  }

  const Target& target;
  int tile;
  CodeMap code;
  TileMemory memory;
  std::optional<TileFault> fault;
  TileObserver* observer = nullptr;
  std::vector<Worker> workers;
  Weights weights;
};

}  // namespace ipusim
