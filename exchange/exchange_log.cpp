#include "exchange/exchange_log.h"

#include <algorithm>

#include "isa/exchange_limits.h"

namespace ipusim {

ExchangeLog::ExchangeLog(std::span<const TileTraffic> tiles) {
  for (int tile = 0; tile < std::ssize(tiles); ++tile) {
    const auto& [traffic, deliveries] = tiles[tile];
    traffic_.start = std::min(traffic_.start, traffic.start);
    traffic_.end = std::max(traffic_.end, traffic.end);
    traffic_.bytes_sent += traffic.bytes_sent;
    traffic_.bytes_received += traffic.bytes_received;
    for (const Delivery& delivery : deliveries) deliveries_.push_back({tile, delivery});
  }
}

void ExchangeLog::add_to(RunDetails& details, int chip, int first_tile, int64_t start) const {
  if (traffic_.bytes_sent == 0) return;
  FabricTraffic traffic = traffic_;
  traffic.start += start;
  traffic.end += start;
  details.traffic[chip].add(traffic);
  for (auto [receiver, delivery] : deliveries_) {
    delivery.start += start;
    delivery.sender += first_tile;
    details.tiles[first_tile + receiver].deliveries.add(delivery);
  }
}

TileTraffic traffic_of(const Target& target, const Topology& topology, uint32_t tile,
                       const ExchangeSide& side, Heard& heard, const std::vector<bool>& is_traced,
                       int64_t start) {
  TileTraffic result;
  FabricTraffic& traffic = result.traffic;
  const std::span<const SendEvent> sends = side.sends.all();
  if (!sends.empty()) {
    traffic.start = sends.front().cycle - start;
    traffic.end = sends.back().cycle - start +
                  send_cycles(sends.back().words, target.exchange_bytes_per_cycle);
  }
  for (const SendEvent& send : sends) {
    traffic.bytes_sent += int64_t{send.words} * exchange_word_bytes(send.is_wide);
  }
  traffic.bytes_received = heard.bytes;
  if (heard.bytes > 0) traffic.end = std::max(traffic.end, heard.last_cycle + 1 - start);

  std::vector<HeardBurst>& bursts = heard.bursts;
  std::erase_if(bursts, [&](const HeardBurst& burst) { return !is_traced[burst.sender]; });
  std::ranges::stable_sort(bursts, {}, &HeardBurst::sender);
  for (auto burst = bursts.begin(); burst != bursts.end();) {
    const uint32_t sender = burst->sender;
    const int latency = topology.latency(sender, tile);
    Delivery delivery{burst->first - latency - start, latency, static_cast<int32_t>(sender)};
    for (; burst != bursts.end() && burst->sender == sender; ++burst) {
      delivery.bytes += burst->bytes;
    }
    result.deliveries.push_back(delivery);
  }
  return result;
}

}  // namespace ipusim
