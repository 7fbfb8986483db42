#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "exchange/reception.h"
#include "traces/run_details.h"

namespace ipusim {

/// What one tile did in an exchange, as far as a trace shows it. Cycles count from the barrier.
struct TileTraffic {
  FabricTraffic traffic{.start = INT64_MAX};
  std::vector<Delivery> deliveries;
};

/// The same for a chip.
class ExchangeLog {
 public:
  ExchangeLog() = default;
  explicit ExchangeLog(std::span<const TileTraffic> tiles);

  size_t bytes() const { return deliveries_.size() * sizeof(Received); }

  /// For an exchange whose barrier opened in `start`.
  void add_to(RunDetails& details, int chip, int first_tile, int64_t start) const;

 private:
  struct Received {
    int receiver;
    Delivery delivery;
  };

  FabricTraffic traffic_{.start = INT64_MAX};
  std::vector<Received> deliveries_;
};

/// `is_traced` has the chip's tiles. It sorts the bursts that were heard.
TileTraffic traffic_of(const Target& target, const Topology& topology, uint32_t tile,
                       const ExchangeSide& side, Heard& heard, const std::vector<bool>& is_traced,
                       int64_t start);

}  // namespace ipusim
