// Fixes every cycle of an exchange at compile time.
#pragma once

#include <cstdint>
#include <vector>

#include "isa/target.h"

namespace ipusim {

/// Consecutive words of tile memory.
struct WordRun {
  uint32_t address = 0;
  uint32_t words = 0;
};

/// One stream of words from a tile to one or more other tiles. The sender reads its runs in
/// order, and each receiver fills its own in order; all have the same total.
struct Message {
  struct End {
    uint32_t tile = 0;
    uint32_t first_run = 0;  ///< in ExchangePlan::runs
    uint32_t run_count = 0;
  };
  End sender;
  std::vector<End> receivers;  ///< distinct tiles, none of them the sender
  bool is_wide = false;        ///< goes as 64-bit words, to whole pairs; the scheduler decides it
};

struct ExchangePlan {
  std::vector<WordRun> runs;
  std::vector<Message> messages;
};

uint32_t words_of(const ExchangePlan& plan, const Message::End& end);

struct ExchangeSchedule {
  /// For each tile, the position-independent instructions that go straight after its
  /// `sync internal`, up to and including `sync receive`. Empty if it takes no part.
  std::vector<std::vector<uint32_t>> code;
  int64_t cycles = 0;  ///< from the barrier's release until the last tile is done
};

ExchangeSchedule schedule_exchange(const Target& target, const ExchangePlan& plan);

}  // namespace ipusim
