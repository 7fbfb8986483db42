// Works out what one tile's multiplexer heard in an exchange, and stores it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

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

/// Stores the words that reach `receiver`, up to its first fault, which may also be that it sends
/// on a bus that is in use. No word that a tile sends is
/// ever written, so all receivers can be served at once.
std::optional<ReceiveFault> receive(const Target& target, const Topology& topology,
                                    std::span<const ExchangeSide> sides, uint32_t receiver);

}  // namespace ipusim
