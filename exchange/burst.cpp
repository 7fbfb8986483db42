#include "exchange/burst.h"

#include <algorithm>

#include "isa/exchange_limits.h"

namespace ipusim {
namespace {

/// A receiver gives up a gap this short, which another burst might have filled, to save setting
/// its pointer again.
constexpr Beat kLongestKeptPointer = 128;

}  // namespace

Period BurstBooker::find_room(const PendingDelivery& delivery, Beat from, Beat length,
                              Beat too_late) const {
  const std::span<const Terminal> terminals = delivery.terminals;
  Period room = {std::max(from, 0), kForever};
  size_t index = 0;
  // The borrowed bus of a wide message counts as one more end.
  const size_t ends = terminals.size() + (delivery.is_wide ? 1 : 0);
  for (size_t agreed = 0; agreed < ends && room.begin < too_late; ++agreed) {
    Period gap;
    if (index == 0 || index == terminals.size()) {
      const uint32_t sender = delivery.sender().tile;
      gap = timetable_[index == 0 ? sender : partner_of(sender)].sending.first_gap(room.begin,
                                                                                   length);
    } else {
      const TileTimetable& tile = timetable_[terminals[index].tile];
      const Route route = terminals[index].route;
      const Beat earliest = std::max(room.begin, 1 - route.to_multiplexer);
      gap = tile.receiving.first_gap(earliest + route.to_memory, length + timetable_.guard());
      gap = {gap.begin - route.to_memory, gap.end - route.to_memory - timetable_.guard()};
    }
    if (gap.begin > room.begin) {
      room = gap;
      agreed = 0;
    }
    room.end = std::min(room.end, gap.end);
    if (++index == ends) index = 0;
  }
  return room;
}

Beat BurstBooker::book(PendingDelivery& delivery, Period room, Beat cut) {
  bookings_.clear();
  drafts_.clear();
  for (const Terminal& terminal : delivery.terminals) {
    drafts_.push_back({terminal});
    // A multicast books on many tiles, each of which has left the host's cache since its last.
    const std::vector<Change>& changes = timetable_[terminal.tile].changes;
    if (changes.empty()) continue;
    __builtin_prefetch(&changes.back());
    __builtin_prefetch(&changes[changes.size() - std::min<size_t>(changes.size(), 5)]);
  }
  drafts_[0].taken.begin = room.begin;
  is_wide_ = delivery.is_wide;

  uint32_t words_left = delivery.words;
  const Beat all_listening = start_listening(room.begin);
  Beat now = room.begin;
  do {
    uint32_t words = next_piece();
    now = std::max(point_receivers(now), all_listening);
    if (timetable_.beats_for(words) > cut - now) {
      words = std::min(words, timetable_.words_in(std::max(cut - now, 1)));
    }
    now = send_piece(now, words);
    words_left -= words;
  } while (words_left > 0 && now < cut && now <= room.end);

  const Beat end = stop_listening(now);
  if (end > room.end) {
    undo();
    return kForever;
  }
  delivery.words = words_left;
  drafts_[0].taken.end = end;
  keep(delivery, now);
  return end;
}

uint32_t BurstBooker::source() const { return drafts_[0].tile + (is_wide_ ? kWideSource : 0); }

Beat BurstBooker::book_change(uint32_t tile, const Change& change) {
  const size_t index = timetable_[tile].book(change);
  bookings_.push_back({tile, static_cast<uint32_t>(index)});
  return timetable_[tile].changes[index].beat;
}

Beat BurstBooker::start_listening(Beat start) {
  Beat ready = start;
  for (Draft& receiver : receivers()) {
    const Route route = receiver.route;
    const Change listen = {start + route.to_multiplexer, Change::Kind::Listen, source()};
    ready = std::max(ready, book_change(receiver.tile, listen) - route.to_multiplexer);

    const TileTimetable& tile = timetable_[receiver.tile];
    const Beat idle = start + route.to_memory - tile.receiving.end();
    receiver.is_pointed =
        idle >= 0 && idle <= kLongestKeptPointer && tile.pointer_at_end == receiver.rest.address;
    receiver.taken.begin = receiver.is_pointed ? tile.receiving.end() : start + route.to_memory;
  }
  return ready;
}

/// How many words can go before any end has to jump to another run.
uint32_t BurstBooker::next_piece() {
  uint32_t words = UINT32_MAX;
  for (Draft& draft : drafts_) {
    while (draft.rest.words == 0) {
      const WordRun run = runs_[draft.next_run++];
      if (run.address != draft.rest.address) draft.is_pointed = false;
      draft.rest = in_words_of_width(run, is_wide_);
    }
    words = std::min(words, draft.rest.words);
  }
  return words;
}

Beat BurstBooker::point_receivers(Beat from) {
  Beat ready = from;
  for (Draft& receiver : receivers()) {
    if (receiver.is_pointed) continue;
    const Beat latency = receiver.route.to_memory;
    const Change point = {from + latency, Change::Kind::Point, receiver.rest.address};
    ready = std::max(ready, book_change(receiver.tile, point) - latency);
    receiver.is_pointed = true;
  }
  return ready;
}

Beat BurstBooker::send_piece(Beat start, uint32_t words) {
  Draft& sender = drafts_[0];
  if (!sender.is_pointed || start != open_send_end_) {
    start = book_change(sender.tile,
                        {start + 1, Change::Kind::Send, sender.rest.address, 0, is_wide_}) -
            1;
    open_send_ = bookings_.back().index;
  }
  timetable_[sender.tile].changes[open_send_].words += words;
  open_send_end_ = start + timetable_.beats_for(words);
  // A send that leaves its last beat part empty cannot be lengthened.
  sender.is_pointed = words % timetable_.words_in(1) == 0;
  for (Draft& draft : drafts_) {
    draft.rest.address += words * exchange_word_bytes(is_wide_);
    draft.rest.words -= words;
  }
  return open_send_end_;
}

Beat BurstBooker::stop_listening(Beat data_end) {
  Beat end = data_end;
  for (Draft& receiver : receivers()) {
    const Route route = receiver.route;
    const Change stop = {data_end + route.to_multiplexer, Change::Kind::StopListening, source()};
    const Beat stopped = book_change(receiver.tile, stop) - route.to_multiplexer;
    receiver.taken.end = stopped + route.to_memory + timetable_.guard();
    end = std::max(end, stopped);
  }
  return end;
}

void BurstBooker::keep(PendingDelivery& delivery, Beat data_end) {
  if (is_wide_) timetable_[partner_of(drafts_[0].tile)].sending.reserve(drafts_[0].taken);
  for (size_t index = 0; index < drafts_.size(); ++index) {
    const Draft& draft = drafts_[index];
    TileTimetable& tile = timetable_[draft.tile];
    if (index > 0 && draft.taken.end > tile.receiving.end()) {
      tile.pointer_at_end = draft.rest.address;
    }
    (index == 0 ? tile.sending : tile.receiving).reserve(draft.taken);
    tile.done = std::max(tile.done, data_end + draft.route.to_memory);
    delivery.terminals[index] = draft;
  }
}

void BurstBooker::undo() {
  for (; !bookings_.empty(); bookings_.pop_back()) {
    std::vector<Change>& changes = timetable_[bookings_.back().tile].changes;
    changes.erase(changes.begin() + bookings_.back().index);
  }
}

}  // namespace ipusim
