#include "codegen/link/allocation.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>
#include <tuple>

#include "support/arithmetic.h"
#include "support/thread_pool.h"

namespace ipusim {
namespace {

constexpr int64_t kInterleavedAlignment = 32;

using Pairs = std::vector<std::pair<VariableId, VariableId>>;

struct Span {
  int64_t begin = 0;
  int64_t end = 0;
};

/// The banks that a span touches. Two interleaved banks count as one.
Span banks_of(const Target& target, Span span) {
  const auto bank_start = [&](int64_t address, int64_t shift) {
    const int64_t base = target.interleaved_base;
    const int64_t size = int64_t{target.bank_bytes} * (address >= base ? 2 : 1);
    return base + round_down(address - base, size) + shift * size;
  };
  return {bank_start(span.begin, 0), bank_start(span.end - 1, 1)};
}

/// Places the largest variables first, each as high as those that it meets allow.
class TileAllocator {
 public:
  TileAllocator(const Program& program, Allocation& allocation, TileAllocation& tile)
      : program_(program), allocation_(allocation), tile_(tile) {}

  void run(const Pairs& apart) {
    tile_.lowest = tile_.lowest_interleaved = program_.target.memory_end();
    std::multimap<VariableId, VariableId> partners;
    for (const auto& [first, second] : apart) partners.insert({{first, second}, {second, first}});

    // Plain persistent data meets everything, so it simply goes below the rest.
    std::vector<VariableId> stacked;
    for (const VariableId id : tile_.variables) {
      const bool is_plain =
          variable(id).persistent && !variable(id).interleaved && !partners.contains(id);
      if (is_plain) {
        stacked.push_back(id);
        tile_.peak_bytes += variable(id).bytes;
      } else {
        entries_.push_back({id});
      }
    }
    const int64_t always_live = tile_.peak_bytes;
    const int64_t meetings = find_peak();
    // Lists of neighbours would take memory in proportion to the square of the variables.
    is_crowded_ = meetings > kMostMeetings &&
                  meetings > std::ssize(entries_) * std::ssize(entries_) / kCrowdedRatio;
    if (meetings > kMostMeetings && tile_.peak_bytes > program_.target.tile_bytes) {
      // No addresses could fit, and the error needs none.
      tile_.lowest -= tile_.peak_bytes - always_live;
    } else {
      if (!is_crowded_) find_neighbours();
      for (const size_t index : placement_order()) place(entries_[index], partners);
    }
    for (const VariableId id : stacked) {
      tile_.lowest -= variable(id).bytes;
      allocation_.addresses[id] = tile_.lowest;
    }
  }

 private:
  static constexpr int64_t kUnplaced = INT64_MIN;
  static constexpr int64_t kMostMeetings = 1 << 22;
  static constexpr int64_t kCrowdedRatio = 64;

  struct Entry {
    VariableId id = 0;
    std::vector<VariableId> neighbours;  ///< live at the same time
  };

  struct Placed {
    Span span;
    LiveRange live;
  };

  const Variable& variable(VariableId id) const { return program_.variables[id]; }
  const LiveRange& range(VariableId id) const { return allocation_.ranges[id]; }

  /// Sorts the entries by their first steps. Returns how many pairs are live at the same time.
  int64_t find_peak() {
    std::stable_sort(entries_.begin(), entries_.end(), [&](const Entry& a, const Entry& b) {
      return range(a.id).first < range(b.id).first;
    });
    using End = std::pair<int32_t, int64_t>;  // a last step, and the bytes that it frees
    std::priority_queue<End, std::vector<End>, std::greater<>> live;
    int64_t bytes = tile_.peak_bytes;
    int64_t meetings = 0;
    for (const Entry& entry : entries_) {
      const int32_t step = range(entry.id).first;
      for (; !live.empty() && live.top().first < step; live.pop()) bytes -= live.top().second;
      meetings += std::ssize(live);
      live.emplace(range(entry.id).last, variable(entry.id).bytes);
      bytes += variable(entry.id).bytes;
      allocation_.addresses[entry.id] = kUnplaced;
      if (bytes <= tile_.peak_bytes) continue;
      tile_.peak_bytes = bytes;
      tile_.peak_step = step;
    }
    return meetings;
  }

  void find_neighbours() {
    std::vector<Entry*> live;
    for (Entry& entry : entries_) {
      const int32_t step = range(entry.id).first;
      std::erase_if(live, [&](const Entry* other) { return range(other->id).last < step; });
      for (Entry* other : live) {
        other->neighbours.push_back(entry.id);
        entry.neighbours.push_back(other->id);
      }
      live.push_back(&entry);
    }
  }

  std::vector<size_t> placement_order() const {
    std::vector<size_t> order(entries_.size());
    std::iota(order.begin(), order.end(), 0);
    const auto priority = [&](size_t index) {
      const Variable& entry = variable(entries_[index].id);
      return std::tuple(!entry.interleaved, -entry.bytes, index);
    };
    std::sort(order.begin(), order.end(),
              [&](size_t a, size_t b) { return priority(a) < priority(b); });
    return order;
  }

  void place(const Entry& entry, const std::multimap<VariableId, VariableId>& partners) {
    const auto span_of = [&](VariableId id) {
      return Span{allocation_.addresses[id], allocation_.addresses[id] + variable(id).bytes};
    };
    const auto is_placed = [&](VariableId id) {
      return !range(id).is_empty() && allocation_.addresses[id] != kUnplaced;
    };
    taken_.clear();
    for (const VariableId other : entry.neighbours) {
      if (is_placed(other)) taken_.push_back(span_of(other));
    }
    for (auto [it, end] = partners.equal_range(entry.id); it != end; ++it) {
      if (is_placed(it->second)) taken_.push_back(banks_of(program_.target, span_of(it->second)));
    }
    const auto is_higher = [](Span a, Span b) { return a.end > b.end; };
    std::sort(taken_.begin(), taken_.end(), is_higher);
    const LiveRange live = range(entry.id);
    const auto sorted = std::ssize(taken_);
    for (const auto& [span, other] : crowd_) {
      if (other.first <= live.last && live.first <= other.last) taken_.push_back(span);
    }
    std::inplace_merge(taken_.begin(), taken_.begin() + sorted, taken_.end(), is_higher);

    const Variable& wanted = variable(entry.id);
    const int64_t alignment = wanted.interleaved ? kInterleavedAlignment : kVariableAlignment;
    int64_t address = round_down(program_.target.memory_end() - wanted.bytes, alignment);
    for (const Span span : taken_) {
      if (span.end <= address) break;
      address = std::min(address, round_down(span.begin - wanted.bytes, alignment));
    }
    allocation_.addresses[entry.id] = address;
    if (is_crowded_) {
      const Span span = span_of(entry.id);
      crowd_.insert(std::ranges::upper_bound(crowd_, span, is_higher, &Placed::span), {span, live});
    }
    tile_.lowest = std::min(tile_.lowest, address);
    if (wanted.interleaved) tile_.lowest_interleaved = std::min(tile_.lowest_interleaved, address);
  }

  const Program& program_;
  Allocation& allocation_;
  TileAllocation& tile_;
  std::vector<Entry> entries_;
  std::vector<Span> taken_;
  bool is_crowded_ = false;
  std::vector<Placed> crowd_;  ///< the highest first; it stands in for the lists of neighbours
};

}  // namespace

Allocation allocate_memory(const Program& program) {
  Allocation allocation{live_ranges(program), std::vector<int64_t>(program.variables.size()),
                        std::vector<TileAllocation>(program.target.tiles)};
  for (VariableId id = 0; id < static_cast<VariableId>(program.variables.size()); ++id) {
    if (allocation.ranges[id].is_empty()) continue;
    allocation.tiles[program.variables[id].tile].variables.push_back(id);
  }
  std::vector<Pairs> apart(allocation.tiles.size());
  for (const auto& pair : program.apart) apart[program.variables[pair.first].tile].push_back(pair);
  parallel_for(allocation.tiles.size(), [&](size_t tile) {
    TileAllocator(program, allocation, allocation.tiles[tile]).run(apart[tile]);
  });
  return allocation;
}

}  // namespace ipusim
