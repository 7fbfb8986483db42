#include "exchange/link_timing.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "support/arithmetic.h"

namespace ipusim {
namespace {

/// The bytes, or the packets, on each link of the ring, in each direction.
class Ring {
 public:
  explicit Ring(int chips) : chips_(chips), up_(chips), down_(chips) {}

  /// Returns the number of hops. Words for the opposite chip go up.
  int carry(int from, int to, int64_t amount) {
    const int hops_up = (to - from + chips_) % chips_;
    const bool goes_up = 2 * hops_up <= chips_;
    const int hops = goes_up ? hops_up : chips_ - hops_up;
    for (int hop = 0; hop < hops; ++hop) {
      (goes_up ? up_[(from + hop) % chips_] : down_[(to + hop) % chips_]) += amount;
    }
    return hops;
  }

  int64_t busiest() const { return std::max(std::ranges::max(up_), std::ranges::max(down_)); }

 private:
  int chips_;
  std::vector<int64_t> up_;  ///< link n joins chip n to the next
  std::vector<int64_t> down_;
};

}  // namespace

LinkTiming time_link_transfer(const Target& target, const LinkTransfer& transfer) {
  LinkTiming timing{.bytes_sent = std::vector<int64_t>(target.ipus)};
  Ring ring(target.ipus);
  Ring packets(target.ipus);
  std::unordered_map<uint32_t, int64_t> sent;
  std::unordered_map<uint32_t, int64_t> received;
  int most_hops = 0;
  int64_t busiest_tile = 0;
  for (const LinkCopy& copy : transfer.copies) {
    if (copy.words == 0) continue;
    const int64_t bytes = int64_t{copy.words} * int64_t{sizeof(uint32_t)};
    const int from = target.ipu_of(copy.from_tile);
    timing.bytes_sent[from] += bytes;
    most_hops = std::max(most_hops, ring.carry(from, target.ipu_of(copy.to_tile), bytes));
    packets.carry(from, target.ipu_of(copy.to_tile), 1);
    busiest_tile =
        std::max({busiest_tile, sent[copy.from_tile] += bytes, received[copy.to_tile] += bytes});
  }
  if (most_hops == 0) return timing;

  const auto cycles_at = [&](int64_t amount, double per_second) {
    return static_cast<int64_t>(
        std::ceil(static_cast<double>(amount) * target.clock_hz / per_second));
  };
  // The latency covers the first packet.
  const int64_t link_cycles =
      std::max(cycles_at(ring.busiest(), target.link_bytes_per_second),
               cycles_at(packets.busiest() - 1, target.link_packets_per_second));
  const int64_t tile_cycles = ceil_div(busiest_tile, int64_t{target.exchange_bytes_per_cycle});
  timing.cycles = target.link_latency_cycles + int64_t{most_hops - 1} * target.link_hop_cycles +
                  std::max(link_cycles, tile_cycles);
  return timing;
}

}  // namespace ipusim
