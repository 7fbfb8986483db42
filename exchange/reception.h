// Works out what one tile's multiplexer heard in an exchange, and stores it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "exchange/events.h"
#include "exchange/topology.h"
#include "isa/fault_kind.h"
#include "isa/target.h"

namespace ipusim {

/// One tile as the fabric sees it.
struct ExchangeSide {
  const ExchangeEvents* events = nullptr;  ///< null if it takes no part
  std::byte* memory = nullptr;             ///< at Target::memory_base
  int64_t end = 0;                         ///< words that arrive in this cycle or later are lost
};

struct ReceiveFault {
  FaultKind kind = FaultKind::ExchangeClash;
  int64_t cycle = 0;
  uint32_t pc = 0;  ///< of the instruction that set the pointer, or else the multiplexer
  std::string detail;
};

/// Words of one send that a tile stored. They arrive from cycle `first` to `last`.
struct HeardBurst {
  uint32_t sender = 0;
  int64_t first = 0;
  int64_t last = 0;
  int64_t bytes = 0;
};

/// Stores the words that reach `receiver`, up to its first fault, which may also be that it sends
/// on a bus that is in use. No word that a tile sends is
/// ever written, so all receivers can be served at once. `heard`, if given, gets the bursts in
/// order of time.
std::optional<ReceiveFault> receive(const Target& target, const Topology& topology,
                                    std::span<const ExchangeSide> sides, uint32_t receiver,
                                    std::vector<HeardBurst>* heard = nullptr);

}  // namespace ipusim
