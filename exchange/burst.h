// Books a message, or the next part of one, on its sender and all its receivers.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "exchange/scheduler.h"
#include "exchange/timetable.h"

namespace ipusim {

inline WordRun in_words_of_width(WordRun run, bool is_wide) {
  return {run.address, is_wide ? run.words / 2 : run.words};
}

/// One end of a message, and how far through its runs it is.
struct Terminal {
  uint32_t tile = 0;
  Route route;  ///< from the sender
  uint32_t next_run = 0;
  WordRun rest;  ///< of the run in hand
};

/// What is left to book of a message. From here on, the words of a wide one have 64 bits.
struct PendingDelivery {
  std::span<Terminal> terminals;  ///< the sender, then the receivers
  uint32_t words = 0;
  bool is_wide = false;

  Terminal& sender() const { return terminals.front(); }
  std::span<Terminal> receivers() const { return terminals.subspan(1); }
};

/// A burst is a stretch in which a sender's bus serves one message, and all its receivers listen.
/// The sender pauses within it wherever a tile's instruction stream has no room for a change.
class BurstBooker {
 public:
  BurstBooker(Timetable& timetable, std::span<const WordRun> runs)
      : timetable_(timetable), runs_(runs) {}

  /// The first period, in the sender's time and from `from` on, in which all the ends are free
  /// for `length` beats. The search stops early once it would begin at `too_late` or after.
  Period find_room(const PendingDelivery& delivery, Beat from, Beat length, Beat too_late) const;

  /// Books a burst at the start of `room` and returns its end: all the words, or those that leave
  /// before `cut`. If pauses push it beyond `room`, books nothing and returns kForever.
  Beat book(PendingDelivery& delivery, Period room, Beat cut);

 private:
  /// A terminal as it will be if the burst is kept.
  struct Draft : Terminal {
    Period taken;
    bool is_pointed = false;  ///< its pointer already stands at `rest`
  };
  struct Booking {
    uint32_t tile = 0;
    uint32_t index = 0;
  };

  std::span<Draft> receivers() { return std::span(drafts_).subspan(1); }
  uint32_t source() const;
  Beat book_change(uint32_t tile, const Change& change);
  Beat start_listening(Beat start);
  uint32_t next_piece();
  Beat point_receivers(Beat from);
  Beat send_piece(Beat start, uint32_t words);
  Beat stop_listening(Beat data_end);
  void keep(PendingDelivery& delivery, Beat data_end);
  void undo();

  Timetable& timetable_;
  std::span<const WordRun> runs_;
  std::vector<Draft> drafts_;
  std::vector<Booking> bookings_;
  bool is_wide_ = false;
  uint32_t open_send_ = 0;  ///< among the sender's changes
  Beat open_send_end_ = 0;
};

}  // namespace ipusim
