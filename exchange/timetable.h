// What the scheduler has booked so far.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "exchange/topology.h"
#include "isa/target.h"

namespace ipusim {

/// The scheduler's unit of time, counted from the barrier's release: a cycle, or as many cycles
/// as one word takes if that is more.
using Beat = int32_t;
inline constexpr Beat kForever = std::numeric_limits<Beat>::max() / 2;

/// From `begin` up to, but not including, `end`.
struct Period {
  Beat begin = 0;
  Beat end = 0;
};

/// When one side of a tile, the sending or the receiving, is taken.
class Occupancy {
 public:
  /// The first free period, from `from` on, that is at least `length` long.
  Period first_gap(Beat from, Beat length) const {
    return from >= end_ ? Period{from, kForever} : search(from, length);
  }

  void reserve(Period period);

  /// The side is free from here on.
  Beat end() const { return end_; }

 private:
  size_t first_ending_after(Beat beat) const;
  Period search(Beat from, Beat length) const;

  Beat end_ = 0;
  std::vector<Period> taken_;  ///< in order, and never touching
};

/// A change that only an instruction of its own can make: the one that ends at `beat`.
struct Change {
  enum class Kind : uint8_t { StopListening, Listen, Point, Send };

  Beat beat = 0;
  Kind kind = Kind::Send;
  uint32_t value = 0;    ///< the multiplexer's setting, or the address
  uint32_t words = 0;    ///< of a send, which starts a beat earlier
  bool is_wide = false;  ///< of a send
};

struct TileTimetable {
  Occupancy sending;
  Occupancy receiving;          ///< by the time at which words are stored
  uint32_t pointer_at_end = 0;  ///< the receive pointer at `receiving.end()`
  Beat done = 0;                ///< its last word has left or been stored
  std::vector<Change> changes;  ///< in order

  /// Puts `change` in the first beat, from its own on, that has room. Returns its index.
  size_t book(Change change);
};

/// The beats from a word's leaving its sender until it reaches each part of a receiver.
struct Route {
  Beat to_multiplexer = 0;  ///< may be negative, as tiles count from their own release
  Beat to_memory = 0;
};

class Timetable {
 public:
  explicit Timetable(const Target& target);

  int cycles_per_beat() const { return 1 << cycle_shift_; }
  uint32_t words_in(Beat beats) const { return static_cast<uint32_t>(beats) << word_shift_; }
  Beat beats_for(uint32_t words) const {
    return static_cast<Beat>((words + words_in(1) - 1) >> word_shift_);
  }

  Route route(uint32_t sender, uint32_t receiver) const {
    const int latency = topology_.latency(sender, receiver);
    return {(latency - topology_.multiplexer_lead(receiver)) >> cycle_shift_,
            latency >> cycle_shift_};
  }

  /// Beats to leave between a receiver's bursts, because routes are rounded to whole beats.
  Beat guard() const { return cycle_shift_ > 0 ? 1 : 0; }

  TileTimetable& operator[](size_t tile) { return tiles_[tile]; }
  const TileTimetable& operator[](size_t tile) const { return tiles_[tile]; }

 private:
  Topology topology_;
  int word_shift_;
  int cycle_shift_;
  std::vector<TileTimetable> tiles_;
};

}  // namespace ipusim
