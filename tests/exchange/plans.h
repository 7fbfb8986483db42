// Exchange plans of the kinds that the compiler makes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

#include "exchange/scheduler.h"
#include "isa/exchange_limits.h"

namespace ipusim {

/// Gives each end fresh memory, in the order of the calls, from the interleaved region on.
class PlanBuilder {
 public:
  explicit PlanBuilder(const Target& target, uint32_t seed = 1)
      : random_(seed), next_address_(target.tiles, target.interleaved_base) {}

  uint32_t tiles() const { return static_cast<uint32_t>(next_address_.size()); }
  uint32_t pick(uint32_t low, uint32_t high) { return low + random_() % (high - low + 1); }

  /// From now on, ends are cut into runs of `shortest` to `longest` words with holes between.
  void scatter(uint32_t shortest, uint32_t longest) { runs_ = {shortest, longest}; }

  /// The sender is left out of `receivers`.
  void add(uint32_t sender, const std::vector<uint32_t>& receivers, uint32_t words) {
    Message message = {.sender = end(sender, words)};
    for (const uint32_t tile : receivers) {
      if (tile != sender) message.receivers.push_back(end(tile, words));
    }
    plan.messages.push_back(std::move(message));
  }

  std::vector<uint32_t> some_tiles(uint32_t count) {
    std::vector<uint32_t> chosen;
    while (chosen.size() < std::min(count, tiles())) {
      const uint32_t tile = pick(0, tiles() - 1);
      if (std::ranges::count(chosen, tile) == 0) chosen.push_back(tile);
    }
    return chosen;
  }

  ExchangePlan plan;

 private:
  Message::End end(uint32_t tile, uint32_t words) {
    Message::End end = {tile, static_cast<uint32_t>(plan.runs.size()), 0};
    for (; words > 0; ++end.run_count) {
      const bool is_scattered = runs_.second > 0;
      const uint32_t run = is_scattered ? std::min(words, pick(runs_.first, runs_.second)) : words;
      plan.runs.push_back({next_address_[tile], run});
      next_address_[tile] += (run + (is_scattered && pick(0, 7) > 0)) * kExchangeWordBytes;
      words -= run;
    }
    return end;
  }

  std::mt19937 random_;
  std::vector<uint32_t> next_address_;
  std::pair<uint32_t, uint32_t> runs_;
};

inline std::vector<uint32_t> tile_range(uint32_t first, uint32_t count, uint32_t stride = 1) {
  std::vector<uint32_t> tiles;
  for (uint32_t index = 0; index < count; ++index) tiles.push_back(first + index * stride);
  return tiles;
}

/// Within each `group` of tiles, spaced `stride` apart, every tile has words for every other.
inline void add_all_to_all(PlanBuilder& builder, uint32_t group, uint32_t stride, uint32_t words) {
  for (uint32_t tile = 0; tile < builder.tiles(); ++tile) {
    const uint32_t first = tile / (group * stride) * group * stride + tile % stride;
    for (const uint32_t other : tile_range(first, group, stride)) {
      if (other != tile && other < builder.tiles()) builder.add(tile, {other}, words);
    }
  }
}

/// Each tile of a grid sends an edge to its four neighbours.
inline void add_halos(PlanBuilder& builder, uint32_t width, uint32_t words) {
  for (uint32_t tile = 0; tile < builder.tiles(); ++tile) {
    for (const uint32_t other : {tile - 1, tile + 1, tile - width, tile + width}) {
      if (other < builder.tiles()) builder.add(tile, {other}, words);
    }
  }
}

/// As a matrix product needs: each tile of a grid shares words with its row and with its column.
inline void add_grid_multicasts(PlanBuilder& builder, uint32_t width, uint32_t row_words,
                                uint32_t column_words) {
  const uint32_t height = builder.tiles() / width;
  for (uint32_t tile = 0; tile < width * height; ++tile) {
    builder.add(tile, tile_range(tile % width, height, width), column_words);
  }
  for (uint32_t tile = 0; tile < width * height; ++tile) {
    builder.add(tile, tile_range(tile / width * width, width), row_words);
  }
}

inline void add_gather(PlanBuilder& builder, uint32_t root, uint32_t words) {
  for (uint32_t tile = 0; tile < builder.tiles(); ++tile) builder.add(tile, {root}, words);
}

inline void add_random(PlanBuilder& builder, uint32_t messages, uint32_t widest, uint32_t longest) {
  for (uint32_t index = 0; index < messages; ++index) {
    const uint32_t sender = builder.pick(0, builder.tiles() - 1);
    const std::vector<uint32_t> receivers = builder.some_tiles(builder.pick(1, widest));
    builder.add(sender, receivers, builder.pick(1, longest));
  }
}

/// The cycles that the busiest tile needs for its words alone.
inline int64_t busiest_port_cycles(const Target& target, const ExchangePlan& plan) {
  std::vector<int64_t> words(2 * target.tiles);
  for (const Message& message : plan.messages) {
    const int64_t size = words_of(plan, message.sender) / (message.is_wide ? 2 : 1);
    if (message.is_wide) words[2 * partner_of(message.sender.tile)] += size;
    if (!message.receivers.empty()) words[2 * message.sender.tile] += size;
    for (const Message::End& end : message.receivers) words[2 * end.tile + 1] += size;
  }
  return send_cycles(std::ranges::max(words), target.exchange_bytes_per_cycle);
}

}  // namespace ipusim
