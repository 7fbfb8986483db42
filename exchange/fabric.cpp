#include "exchange/fabric.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "support/prefetch.h"
#include "support/thread_pool.h"

namespace ipusim {
namespace {

/// Twice what ResNet-50 needs. Exchanges beyond it are worked out every time.
constexpr size_t kMostRememberedBytesPerTile = size_t{128} << 10;

}  // namespace

size_t Fabric::Outcome::bytes() const {
  size_t total = log.bytes() + copies.size() * (sizeof(std::vector<WordCopy>) + sizeof(Extents));
  for (const std::vector<WordCopy>& list : copies) total += list.size() * sizeof(WordCopy);
  return total;
}

Fabric::Fabric(const sc_core::sc_module_name& name, const Target& target, int threads)
    : sc_module(name),
      target_(target),
      topology_(target),
      threads_(threads),
      sides_(target.tiles),
      keys_(target.tiles),
      is_traced_(target.tiles) {}

void Fabric::end_of_elaboration() {
  for (int tile = 0; tile < target_.tiles; ++tile) {
    clients_.push_back(tiles[tile]);
    memories_.push_back(tiles[tile]->memory());
  }
}

void Fabric::log_to(RunDetails* details, int chip) {
  details_ = details;
  chip_ = chip;
  if (details == nullptr) return;
  std::vector<bool> is_traced(target_.tiles);
  for (int tile = 0; tile < target_.tiles; ++tile) {
    is_traced[tile] = details->tiles[chip * target_.tiles + tile].is_kept;
  }
  if (is_traced == is_traced_) return;
  is_traced_ = std::move(is_traced);
  outcomes_.clear();
  last_ = &passing_;
  remembered_bytes_ = 0;
}

void Fabric::deliver(int64_t start) {
  std::ranges::transform(clients_, keys_.begin(), &FabricClient::exchange_key);
  if (const auto known = outcomes_.find(keys_); known != outcomes_.end()) {
    last_ = &known->second;
    replay(*last_);
  } else {
    last_ = &remember(work_out(start));
  }
  if (details_ != nullptr) last_->log.add_to(*details_, chip_, chip_ * target_.tiles, start);
}

void Fabric::prefetch_received(size_t tile) const {
  constexpr uint32_t kMostBytes = 16 << 10;
  if (last_->extents.empty()) return;
  for (const auto [start, bytes] : last_->extents[tile]) {
    prefetch_bytes(memories_[tile] + start, std::min(bytes, kMostBytes));
  }
}

Fabric::Outcome Fabric::work_out(int64_t start) {
  parallel_for(
      sides_.size(), [&](size_t tile) { sides_[tile] = clients_[tile]->exchange_side(); },
      threads_);
  Outcome outcome;
  outcome.copies.resize(sides_.size());
  outcome.extents.resize(sides_.size());
  std::vector<TileTraffic> traffic(sides_.size());
  std::atomic<bool> faulted = false;
  const auto serve = [&](size_t index) {
    const auto tile = static_cast<uint32_t>(index);
    if (sides_[tile].events == nullptr) return;
    thread_local std::vector<WordCopy> room;
    room.clear();
    Heard heard{.copies = std::move(room), .lists_bursts = is_traced_[tile]};
    if (auto fault = receive(target_, topology_, sides_, tile, heard)) {
      clients_[tile]->fail_to_receive(std::move(*fault));
      faulted = true;
    }
    perform_copies(heard.copies, memories_, memories_[tile]);
    traffic[tile] = traffic_of(target_, topology_, tile, sides_[tile], heard, is_traced_, start);
    outcome.copies[tile] = heard.copies;
    outcome.extents[tile] = extents_of(heard.copies);
    room = std::move(heard.copies);
  };
  parallel_for(sides_.size(), serve, threads_);
  outcome.log = ExchangeLog(traffic);
  outcome.faulted = faulted;
  return outcome;
}

void Fabric::replay(const Outcome& outcome) {
  const auto serve = [&](size_t tile) {
    if (tile + 1 < outcome.copies.size()) prefetch_bytes(outcome.copies[tile + 1].data(), 256);
    perform_copies(outcome.copies[tile], memories_, memories_[tile]);
  };
  parallel_for(outcome.copies.size(), serve, threads_);
}

const Fabric::Outcome& Fabric::remember(Outcome outcome) {
  const size_t total = remembered_bytes_ + outcome.bytes();
  if (outcome.faulted || std::ranges::count(keys_, FabricClient::kUnrepeatable) > 0 ||
      total > kMostRememberedBytesPerTile * target_.tiles) {
    return passing_ = std::move(outcome);
  }
  remembered_bytes_ = total;
  return outcomes_.emplace(keys_, std::move(outcome)).first->second;
}

}  // namespace ipusim
