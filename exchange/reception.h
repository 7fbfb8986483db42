// Works out what one tile's multiplexer heard in an exchange, and where it goes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "exchange/events.h"
#include "exchange/send_index.h"
#include "exchange/topology.h"
#include "exchange/word_copy.h"
#include "isa/fault_kind.h"
#include "isa/target.h"

namespace ipusim {

/// One tile as the fabric sees it.
struct ExchangeSide {
  const ExchangeEvents* events = nullptr;  ///< null if it takes no part
  int64_t end = 0;                         ///< words that arrive in this cycle or later are lost
  SendIndex sends;
};

struct ReceiveFault {
  FaultKind kind = FaultKind::ExchangeClash;
  int64_t cycle = 0;
  uint32_t pc = 0;  ///< of the instruction that set the pointer, or else the multiplexer
  std::string detail;
};

/// Words of one send that a tile stored. They arrive from cycle `first`.
struct HeardBurst {
  uint32_t sender = 0;
  int64_t first = 0;
  int64_t bytes = 0;
};

/// What reaches one tile, in order of time.
struct Heard {
  std::vector<WordCopy> copies;
  int64_t bytes = 0;
  int64_t last_cycle = 0;  ///< in which a word arrived
  bool lists_bursts = false;
  std::vector<HeardBurst> bursts;
};

/// Adds the words that reach `receiver` to `heard`, up to its first fault, which may also be that
/// it sends on a bus that is in use. No word that a tile sends is ever written, so all receivers
/// can be served at once.
std::optional<ReceiveFault> receive(const Target& target, const Topology& topology,
                                    std::span<const ExchangeSide> sides, uint32_t receiver,
                                    Heard& heard);

}  // namespace ipusim
