#include "exchange/timetable.h"

#include <algorithm>
#include <bit>

#include "isa/exchange_limits.h"

namespace ipusim {
namespace {

/// The first item that is not `is_before`. Nearly all bookings are close to the end.
template <typename Item, typename Predicate>
size_t partition_point_from_back(const std::vector<Item>& items, Predicate is_before) {
  size_t end = items.size();
  size_t step = 1;
  for (; step <= end && !is_before(items[end - step]); step *= 2) end -= step;
  const auto first = items.begin() + (step <= end ? end - step + 1 : 0);
  return std::partition_point(first, items.begin() + end, is_before) - items.begin();
}

/// Turning to the next sender is a way to stop listening to the last.
bool share_an_instruction(Change::Kind a, Change::Kind b) {
  return std::min(a, b) == Change::Kind::StopListening && std::max(a, b) == Change::Kind::Listen;
}

int log2_or_zero(int value) { return std::bit_width(static_cast<unsigned>(value) / 2); }

}  // namespace

size_t Occupancy::first_ending_after(Beat beat) const {
  return partition_point_from_back(taken_, [&](Period period) { return period.end <= beat; });
}

Period Occupancy::search(Beat from, Beat length) const {
  for (size_t next = first_ending_after(from); next < taken_.size(); ++next) {
    if (taken_[next].begin - from >= length) return {from, taken_[next].begin};
    from = taken_[next].end;
  }
  return {from, kForever};
}

void Occupancy::reserve(Period period) {
  end_ = std::max(end_, period.end);
  const auto next = taken_.begin() + first_ending_after(period.begin);
  const bool joins_previous = next != taken_.begin() && next[-1].end == period.begin;
  const bool joins_next = next != taken_.end() && next->begin == period.end;
  if (joins_previous) {
    next[-1].end = joins_next ? next->end : period.end;
    if (joins_next) taken_.erase(next);
  } else if (joins_next) {
    next->begin = period.begin;
  } else {
    taken_.insert(next, period);
  }
}

size_t TileTimetable::book(Change change) {
  if (changes.empty() || changes.back().beat < change.beat) {
    changes.push_back(change);
    return changes.size() - 1;
  }
  size_t next = partition_point_from_back(
      changes, [&](const Change& other) { return other.beat < change.beat; });
  size_t place = next;
  for (; next < changes.size() && changes[next].beat <= change.beat; ++next) {
    const Change& other = changes[next];
    if (other.beat == change.beat && !share_an_instruction(other.kind, change.kind)) ++change.beat;
    if (other.beat < change.beat || other.kind < change.kind) place = next + 1;
  }
  changes.insert(changes.begin() + place, change);
  return place;
}

Timetable::Timetable(const Target& target)
    : topology_(target),
      word_shift_(log2_or_zero(target.exchange_bytes_per_cycle / kExchangeWordBytes)),
      cycle_shift_(log2_or_zero(kExchangeWordBytes / target.exchange_bytes_per_cycle)),
      tiles_(target.tiles) {}

}  // namespace ipusim
