#include "exchange/pairing.h"

#include <algorithm>
#include <span>
#include <vector>

#include "isa/exchange_limits.h"

namespace ipusim {
namespace {

/// A wide message needs both of the sender's buses free at once, which loses a little time.
constexpr int64_t kLeastGainShare = 16;

/// Which messages go wide.
enum class Policy : uint8_t { None, WhollyPaired, PartlyPaired };

class Pairing {
 public:
  Pairing(const Target& target, const ExchangePlan& plan)
      : plan_(plan), tiles_(target.tiles), listens_to_(tiles_ + 1, SIZE_MAX) {
    for (size_t index = 0; index < plan.messages.size(); ++index) find_pairs(index);
  }

  bool has_pairs() const { return !splits_.empty(); }

  /// The most words' time that any tile spends sending, or receiving.
  int64_t busiest_port(Policy policy) const {
    std::vector<int64_t> sending(tiles_);
    std::vector<int64_t> receiving(tiles_);
    for_each_message(policy, [&](const Message& message) {
      const int64_t time = words_of(plan_, message.sender) / (message.is_wide ? 2 : 1);
      sending[message.sender.tile] += time;
      if (message.is_wide) sending[partner_of(message.sender.tile)] += time;
      for (const Message::End& end : message.receivers) receiving[end.tile] += time;
    });
    return std::max(std::ranges::max(sending), std::ranges::max(receiving));
  }

  ExchangePlan plan(Policy policy) const {
    ExchangePlan plan = {.runs = plan_.runs};
    for_each_message(policy, [&](const Message& message) { plan.messages.push_back(message); });
    return plan;
  }

 private:
  /// A message's receivers, parted into whole pairs and the rest.
  struct Split {
    size_t message = 0;
    Message paired;
    Message lone;
  };

  bool is_aligned(const Message::End& end) const {
    return std::ranges::all_of(
        std::span(plan_.runs).subspan(end.first_run, end.run_count),
        [](WordRun run) { return run.address % kWideWordBytes == 0 && run.words % 2 == 0; });
  }

  void find_pairs(size_t index) {
    const Message& message = plan_.messages[index];
    if (message.receivers.size() < 2 || partner_of(message.sender.tile) >= tiles_) return;
    if (!is_aligned(message.sender)) return;
    bool has_pair = false;
    for (const Message::End& end : message.receivers) {
      if (!is_aligned(end)) continue;
      listens_to_[end.tile] = index;
      has_pair |= listens_to_[partner_of(end.tile)] == index;
    }
    if (!has_pair) return;
    Split split = {index, {.sender = message.sender, .is_wide = true}, {.sender = message.sender}};
    for (const Message::End& end : message.receivers) {
      const bool is_paired =
          listens_to_[end.tile] == index && listens_to_[partner_of(end.tile)] == index;
      (is_paired ? split.paired : split.lone).receivers.push_back(end);
    }
    splits_.push_back(std::move(split));
  }

  template <typename Visit>
  void for_each_message(Policy policy, Visit visit) const {
    auto next = splits_.begin();
    for (size_t index = 0; index < plan_.messages.size(); ++index) {
      const Split* split = next != splits_.end() && next->message == index ? &*next++ : nullptr;
      const bool has_lone = split && !split->lone.receivers.empty();
      if (split && policy >= (has_lone ? Policy::PartlyPaired : Policy::WhollyPaired)) {
        visit(split->paired);
        if (has_lone) visit(split->lone);
      } else if (!plan_.messages[index].receivers.empty()) {
        visit(plan_.messages[index]);
      }
    }
  }

  const ExchangePlan& plan_;
  const uint32_t tiles_;
  std::vector<size_t> listens_to_;  ///< by tile: the last message that it could take wide
  std::vector<Split> splits_;       ///< in order of message
};

}  // namespace

std::optional<ExchangePlan> with_wide_messages(const Target& target, const ExchangePlan& plan) {
  const Pairing pairing(target, plan);
  if (!pairing.has_pairs()) return std::nullopt;
  Policy best = Policy::None;
  int64_t least = pairing.busiest_port(best);
  for (const Policy policy : {Policy::WhollyPaired, Policy::PartlyPaired}) {
    const int64_t time = pairing.busiest_port(policy);
    if (time + time / kLeastGainShare >= least) continue;
    best = policy;
    least = time;
  }
  if (best == Policy::None) return std::nullopt;
  return pairing.plan(best);
}

}  // namespace ipusim
