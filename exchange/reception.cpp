#include "exchange/reception.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "isa/exchange_limits.h"

namespace ipusim {
namespace {

constexpr int64_t kNever = INT64_MAX / 1024;

struct AddressRange {
  int64_t begin = 0;
  int64_t end = 0;
};

/// In order, and apart.
std::vector<AddressRange> addresses_sent(std::span<const SendEvent> sends) {
  std::vector<AddressRange> ranges;
  ranges.reserve(sends.size());
  for (const SendEvent& send : sends) {
    ranges.push_back({send.address, send.address + int64_t{send.words} * kExchangeWordBytes});
  }
  std::ranges::sort(ranges, {}, &AddressRange::begin);
  size_t kept = 0;
  for (const AddressRange range : ranges) {
    if (kept > 0 && range.begin <= ranges[kept - 1].end) {
      ranges[kept - 1].end = std::max(ranges[kept - 1].end, range.end);
    } else {
      ranges[kept++] = range;
    }
  }
  ranges.resize(kept);
  return ranges;
}

class Reception {
 public:
  Reception(const Target& target, const Topology& topology, std::span<const ExchangeSide> sides,
            uint32_t tile)
      : target_(target),
        topology_(topology),
        sides_(sides),
        tile_(tile),
        side_(sides[tile]),
        rate_shift_(std::countr_zero(static_cast<unsigned>(target.exchange_bytes_per_cycle))),
        later_pointers_(side_.events->pointers),
        sent_(addresses_sent(side_.events->sends)) {}

  std::optional<ReceiveFault> run() {
    const std::vector<MuxEvent>& muxes = side_.events->muxes;
    const int lead = topology_.multiplexer_lead(tile_);
    for (size_t index = 0; index < muxes.size() && !fault_; ++index) {
      const int64_t next = index + 1 < muxes.size() ? muxes[index + 1].cycle : kNever;
      listen(muxes[index], muxes[index].cycle + lead, std::min(next + lead, side_.end));
    }
    return fault_;
  }

 private:
  /// A send as it reaches this tile.
  struct Arrival {
    const MuxEvent& mux;
    const SendEvent& send;
    int64_t first_cycle;
  };

  int64_t cycle_of(const Arrival& arrival, int64_t word) const {
    return arrival.first_cycle + (word * kExchangeWordBytes >> rate_shift_);
  }

  int64_t words_before(const Arrival& arrival, int64_t cycle) const {
    const int64_t bytes = std::max<int64_t>(cycle - arrival.first_cycle, 0) << rate_shift_;
    return std::min<int64_t>((bytes + kExchangeWordBytes - 1) / kExchangeWordBytes,
                             arrival.send.words);
  }

  /// Takes the words from one source that arrive from cycle `from` up to `until`.
  void listen(const MuxEvent& mux, int64_t from, int64_t until) {
    if (mux.source == kNoSourceTile || !sides_[mux.source].events) return;
    const std::vector<SendEvent>& sends = sides_[mux.source].events->sends;
    const int latency = topology_.latency(mux.source, tile_);
    auto send = std::ranges::upper_bound(sends, from - latency, {}, &SendEvent::cycle);
    if (send != sends.begin()) --send;
    for (; send != sends.end() && send->cycle + latency < until && !fault_; ++send) {
      const Arrival arrival = {mux, *send, send->cycle + latency};
      take(arrival, words_before(arrival, from), words_before(arrival, until));
    }
  }

  void take(const Arrival& arrival, int64_t word, int64_t end) {
    while (word < end && !fault_) {
      const int64_t next_move = follow_pointer_to(cycle_of(arrival, word));
      const int64_t last = std::min(end, words_before(arrival, next_move));
      store(arrival, word, (last - word) * kExchangeWordBytes);
      word = last;
    }
  }

  /// Returns the cycle in which the pointer is next set.
  int64_t follow_pointer_to(int64_t cycle) {
    for (; !later_pointers_.empty(); later_pointers_ = later_pointers_.subspan(1)) {
      if (later_pointers_[0].cycle > cycle) return later_pointers_[0].cycle;
      pointer_ = &later_pointers_[0];
      address_ = pointer_->address;
      allowed_end_ = first_forbidden_address();
    }
    return kNever;
  }

  int64_t first_forbidden_address() const {
    const auto sent = std::ranges::upper_bound(sent_, address_, {}, &AddressRange::end);
    return std::max(address_, sent != sent_.end() ? sent->begin : int64_t{target_.memory_end()});
  }

  void store(const Arrival& arrival, int64_t word, int64_t bytes) {
    const int64_t allowed = std::min(bytes, allowed_end_ - address_);
    if (allowed > 0) {
      const int64_t offset = arrival.send.address - target_.memory_base + word * kExchangeWordBytes;
      std::memcpy(side_.memory + (address_ - target_.memory_base),
                  sides_[arrival.mux.source].memory + offset, allowed);
      address_ += allowed;
    }
    if (allowed < bytes) refuse(arrival, word + allowed / kExchangeWordBytes);
  }

  void refuse(const Arrival& arrival, int64_t word) {
    const auto report = [&](FaultKind kind, const std::string& problem) {
      fault_ = {kind, cycle_of(arrival, word), pointer_ ? pointer_->pc : arrival.mux.pc,
                fmt::format("a word from tile {} arrives {}", arrival.mux.source, problem)};
    };
    if (!pointer_) {
      report(FaultKind::ExchangeClash, "before the receive pointer is set");
    } else if (address_ >= target_.memory_end()) {
      report(FaultKind::BadAddress, fmt::format("for {:#x}, past the end of memory", address_));
    } else {
      report(FaultKind::ExchangeClash,
             fmt::format("for {:#x}, which this tile sends in the same exchange", address_));
    }
  }

  const Target& target_;
  const Topology& topology_;
  const std::span<const ExchangeSide> sides_;
  const uint32_t tile_;
  const ExchangeSide& side_;
  const int rate_shift_;
  std::span<const PointerEvent> later_pointers_;
  const std::vector<AddressRange> sent_;
  const PointerEvent* pointer_ = nullptr;
  int64_t address_ = 0;
  int64_t allowed_end_ = 0;
  std::optional<ReceiveFault> fault_;
};

}  // namespace

std::optional<ReceiveFault> receive(const Target& target, const Topology& topology,
                                    std::span<const ExchangeSide> sides, uint32_t receiver) {
  const ExchangeEvents* events = sides[receiver].events;
  if (!events || events->muxes.empty()) return std::nullopt;
  return Reception(target, topology, sides, receiver).run();
}

}  // namespace ipusim
