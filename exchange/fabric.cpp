#include "exchange/fabric.h"

#include <algorithm>

#include "isa/exchange_limits.h"
#include "support/thread_pool.h"
#include "traces/run_details.h"

namespace ipusim {

Fabric::Fabric(const sc_core::sc_module_name& name, const Target& target, int threads)
    : sc_module(name),
      target_(target),
      topology_(target),
      threads_(threads),
      sides_(target.tiles) {}

void Fabric::deliver() {
  for (int tile = 0; tile < target_.tiles; ++tile) sides_[tile] = tiles[tile]->exchange_side();
  const auto serve = [&](size_t tile) {
    std::vector<HeardBurst>* heard = details_ == nullptr ? nullptr : &heard_[tile];
    if (auto fault = receive(target_, topology_, sides_, static_cast<uint32_t>(tile), heard)) {
      tiles[static_cast<int>(tile)]->fail_to_receive(std::move(*fault));
    }
    if (heard != nullptr) log_deliveries(static_cast<int>(tile));
  };
  parallel_for(sides_.size(), serve, threads_);
  if (details_ != nullptr) log_traffic();
}

void Fabric::log_to(RunDetails* details, int chip) {
  details_ = details;
  chip_ = chip;
  heard_.assign(details == nullptr ? 0 : target_.tiles, {});
}

void Fabric::log_deliveries(int receiver) {
  const int first_tile = chip_ * target_.tiles;
  TileDetails& own = details_->tiles[first_tile + receiver];
  if (!own.is_kept) return;
  std::vector<HeardBurst>& heard = heard_[receiver];
  std::ranges::stable_sort(heard, {}, &HeardBurst::sender);
  for (auto burst = heard.begin(); burst != heard.end();) {
    const uint32_t sender = burst->sender;
    const int latency = topology_.latency(sender, receiver);
    Delivery delivery{burst->first - latency, latency, first_tile + static_cast<int>(sender)};
    for (; burst != heard.end() && burst->sender == sender; ++burst) delivery.bytes += burst->bytes;
    if (details_->tiles[delivery.sender].is_kept) own.deliveries.add(delivery);
  }
}

void Fabric::log_traffic() {
  FabricTraffic traffic{.start = INT64_MAX};
  for (int tile = 0; tile < target_.tiles; ++tile) {
    if (sides_[tile].events == nullptr) continue;
    for (const SendEvent& send : sides_[tile].events->sends) {
      traffic.start = std::min(traffic.start, send.cycle);
      traffic.end = std::max(
          traffic.end, send.cycle + send_cycles(send.words, target_.exchange_bytes_per_cycle));
      traffic.bytes_sent += int64_t{send.words} * exchange_word_bytes(send.is_wide);
    }
    for (const HeardBurst& burst : heard_[tile]) {
      traffic.end = std::max(traffic.end, burst.last + 1);
      traffic.bytes_received += burst.bytes;
    }
    heard_[tile].clear();
  }
  if (traffic.bytes_sent > 0) details_->traffic[chip_].add(traffic);
}

}  // namespace ipusim
