#include "exchange/reception.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <string_view>
#include <vector>

#include "isa/exchange_limits.h"
#include "support/prefetch.h"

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
    ranges.push_back(
        {send.address, send.address + int64_t{send.words} * exchange_word_bytes(send.is_wide)});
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

const SendIndex& sends_of(std::span<const ExchangeSide> sides, uint32_t tile) {
  static const SendIndex none;
  return tile < sides.size() ? sides[tile].sends : none;
}

/// The first send that `tile` starts while it or its partner has both their buses.
std::optional<ReceiveFault> find_bus_clash(const Target& target,
                                           std::span<const ExchangeSide> sides, uint32_t tile) {
  const SendIndex& partner = sends_of(sides, partner_of(tile));
  if (!partner.has_wide() && !sides[tile].sends.has_wide()) return std::nullopt;
  const std::span<const SendEvent> others = partner.all();
  auto other = others.begin();
  for (const SendEvent& send : sides[tile].sends.all()) {
    const auto has_ended = [&](const SendEvent& earlier) {
      return earlier.cycle + send_cycles(earlier.words, target.exchange_bytes_per_cycle) <=
             send.cycle;
    };
    other = std::find_if_not(other, others.end(), has_ended);
    if (other == others.end()) break;
    if (other->cycle > send.cycle || !(send.is_wide || other->is_wide)) continue;
    return ReceiveFault{FaultKind::ExchangeClash, send.cycle, send.pc,
                        fmt::format("tile {} is sending too, and 'send64' needs both their buses",
                                    partner_of(tile))};
  }
  return std::nullopt;
}

class Reception {
 public:
  Reception(const Target& target, const Topology& topology, std::span<const ExchangeSide> sides,
            uint32_t tile, Heard& heard)
      : target_(target),
        topology_(topology),
        sides_(sides),
        tile_(tile),
        heard_(heard),
        side_(sides[tile]),
        rate_shift_(std::countr_zero(static_cast<unsigned>(target.exchange_bytes_per_cycle))),
        lead_(topology.multiplexer_lead(tile)),
        later_pointers_(side_.events->pointers),
        sent_(addresses_sent(side_.events->sends)) {}

  std::optional<ReceiveFault> run() {
    const std::vector<MuxEvent>& muxes = side_.events->muxes;
    for (size_t index = 0; index < muxes.size() && !fault_; ++index) {
      if (index + kLookAhead < muxes.size()) prefetch_sends(muxes[index + kLookAhead]);
      const int64_t next = index + 1 < muxes.size() ? muxes[index + 1].cycle : kNever;
      listen(muxes[index], muxes[index].cycle + lead_, std::min(next + lead_, side_.end));
    }
    return fault_;
  }

 private:
  static constexpr size_t kLookAhead = 6;

  /// A send as it reaches this tile.
  struct Arrival {
    const MuxEvent& mux;
    uint32_t sender;
    const SendEvent& send;
    int64_t first_cycle;
  };

  void prefetch_sends(const MuxEvent& mux) const {
    if (mux.source == kNoSourceTile) return;
    const int64_t cycle = mux.cycle + lead_ - topology_.latency(mux.source, tile_);
    const SendEvent* send = sides_[mux.source].sends.near(cycle);
    prefetch_bytes(send, 3 * sizeof(SendEvent));
    if (mux.is_wide) __builtin_prefetch(sends_of(sides_, partner_of(mux.source)).near(cycle));
  }

  int64_t cycle_of(const Arrival& arrival, int64_t word) const {
    return arrival.first_cycle + (word * kExchangeWordBytes >> rate_shift_);
  }

  int64_t words_before(const Arrival& arrival, int64_t cycle) const {
    const int64_t bytes = std::max<int64_t>(cycle - arrival.first_cycle, 0) << rate_shift_;
    return std::min<int64_t>((bytes + kExchangeWordBytes - 1) / kExchangeWordBytes,
                             arrival.send.words);
  }

  /// Visits each send of `sender`, with its words that arrive from cycle `from` up to `until`.
  template <typename Visit>
  void for_each_arrival(const MuxEvent& mux, uint32_t sender, int64_t from, int64_t until,
                        Visit visit) const {
    const SendIndex& sends = sends_of(sides_, sender);
    if (sends.all().empty()) return;
    const int latency = topology_.latency(sender, tile_);
    for (const SendEvent& send : sends.from(from - latency)) {
      if (send.cycle + latency >= until) break;
      const Arrival arrival = {mux, sender, send, send.cycle + latency};
      const int64_t word = words_before(arrival, from);
      const int64_t end = words_before(arrival, until);
      if (word < end) visit(arrival, word, end);
    }
  }

  void listen(const MuxEvent& mux, int64_t from, int64_t until) {
    if (mux.source == kNoSourceTile) return;
    for_each_arrival(
        mux, mux.source, from, until,
        [&](const Arrival& arrival, int64_t word, int64_t end) { take(arrival, word, end); });
    if (!mux.is_wide && !sends_of(sides_, partner_of(mux.source)).has_wide()) return;
    for_each_arrival(
        mux, partner_of(mux.source), from, until,
        [&](const Arrival& arrival, int64_t word, int64_t /*end*/) {
          if (!mux.is_wide && !arrival.send.is_wide) return;
          report(arrival, word, FaultKind::ExchangeClash, mux.pc,
                 fmt::format("on a bus that this tile listens to for tile {}", mux.source));
        });
  }

  /// The first cycle, from `cycle` on, in which the partner's multiplexer does not follow `mux`.
  int64_t partner_follows_until(const MuxEvent& mux, int64_t cycle) {
    const ExchangeEvents* events = sides_[partner_of(tile_)].events;
    if (!events) return cycle;
    const auto differs = [&](const MuxEvent& other) {
      return other.source != mux.source || !other.is_wide;
    };
    const std::vector<MuxEvent>& muxes = events->muxes;
    // Words are taken in order of time.
    while (partner_mux_ < muxes.size() && muxes[partner_mux_].cycle <= cycle - lead_) {
      ++partner_mux_;
    }
    auto next = muxes.begin() + static_cast<ptrdiff_t>(partner_mux_);
    if (next == muxes.begin() || differs(next[-1])) return cycle;
    next = std::find_if(next, muxes.end(), differs);
    return next == muxes.end() ? kNever : next->cycle + lead_;
  }

  void take(const Arrival& arrival, int64_t word, int64_t end) {
    if (arrival.send.is_wide != arrival.mux.is_wide) {
      report(arrival, word, FaultKind::ExchangeClash, arrival.mux.pc,
             arrival.send.is_wide ? "with 64 bits, but this tile listens for 32"
                                  : "with 32 bits, but this tile listens for 64");
      return;
    }
    const int64_t whole_end =
        arrival.send.is_wide
            ? words_before(arrival, partner_follows_until(arrival.mux, cycle_of(arrival, word)))
            : end;
    store_words(arrival, word, std::min(end, whole_end));
    if (whole_end < end) {
      report(
          arrival, std::max(word, whole_end), FaultKind::ExchangeClash, arrival.mux.pc,
          fmt::format("with 64 bits, but tile {} is not listening to it too", partner_of(tile_)));
    }
  }

  void store_words(const Arrival& arrival, int64_t word, int64_t end) {
    while (word < end && !fault_) {
      const int64_t next_move = follow_pointer_to(cycle_of(arrival, word));
      const int64_t last = std::min(end, words_before(arrival, next_move));
      store(arrival, word, last - word);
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

  void store(const Arrival& arrival, int64_t word, int64_t words) {
    const int64_t size = exchange_word_bytes(arrival.send.is_wide);
    const int64_t allowed =
        (address_ & (size - 1)) == 0 ? std::min(words * size, allowed_end_ - address_) & -size : 0;
    if (allowed > 0) {
      const int64_t from = arrival.send.address - target_.memory_base + word * size;
      add_copy(heard_.copies, arrival.sender, from, address_ - target_.memory_base, allowed);
      address_ += allowed;
      heard_.bytes += allowed;
      const int64_t stored = allowed >> std::countr_zero(static_cast<uint64_t>(size));
      heard_.last_cycle = cycle_of(arrival, word + stored - 1);
      if (heard_.lists_bursts) {
        heard_.bursts.push_back({arrival.sender, cycle_of(arrival, word), allowed});
      }
    }
    if (allowed < words * size) refuse(arrival, word + allowed / size);
  }

  void refuse(const Arrival& arrival, int64_t word) {
    const auto blame_pointer = [&](FaultKind kind, std::string_view problem) {
      report(arrival, word, kind, pointer_->pc, fmt::format("for {:#x}, {}", address_, problem));
    };
    if (!pointer_) {
      report(arrival, word, FaultKind::ExchangeClash, arrival.mux.pc,
             "before the receive pointer is set");
    } else if (address_ >= target_.memory_end()) {
      blame_pointer(FaultKind::BadAddress, "past the end of memory");
    } else if (address_ % exchange_word_bytes(arrival.send.is_wide) != 0) {
      blame_pointer(FaultKind::BadAddress, "but a 64-bit word needs a multiple of 8");
    } else {
      blame_pointer(FaultKind::ExchangeClash, "which this tile sends in the same exchange");
    }
  }

  /// Keeps the earliest fault.
  void report(const Arrival& arrival, int64_t word, FaultKind kind, uint32_t pc,
              std::string_view problem) {
    if (fault_ && fault_->cycle <= cycle_of(arrival, word)) return;
    fault_ = {kind, cycle_of(arrival, word), pc,
              fmt::format("a word from tile {} arrives {}", arrival.sender, problem)};
  }

  const Target& target_;
  const Topology& topology_;
  const std::span<const ExchangeSide> sides_;
  const uint32_t tile_;
  Heard& heard_;
  const ExchangeSide& side_;
  const int rate_shift_;
  const int lead_;
  std::span<const PointerEvent> later_pointers_;
  const std::vector<AddressRange> sent_;
  const PointerEvent* pointer_ = nullptr;
  size_t partner_mux_ = 0;
  int64_t address_ = 0;
  int64_t allowed_end_ = 0;
  std::optional<ReceiveFault> fault_;
};

}  // namespace

std::optional<ReceiveFault> receive(const Target& target, const Topology& topology,
                                    std::span<const ExchangeSide> sides, uint32_t receiver,
                                    Heard& heard) {
  const ExchangeEvents* events = sides[receiver].events;
  if (!events) return std::nullopt;
  std::optional<ReceiveFault> clash = find_bus_clash(target, sides, receiver);
  if (events->muxes.empty()) return clash;
  std::optional<ReceiveFault> fault = Reception(target, topology, sides, receiver, heard).run();
  return clash && (!fault || clash->cycle <= fault->cycle) ? clash : fault;
}

}  // namespace ipusim
