#include "exchange/exchange_code.h"

#include <algorithm>
#include <string_view>

#include "isa/csr.h"
#include "isa/exchange_limits.h"
#include "isa/instruction.h"
#include "support/error.h"

namespace ipusim {
namespace {

const Instruction& row_named(std::string_view mnemonic) {
  const auto table = instruction_table();
  const auto row = std::ranges::find(table, mnemonic, &Instruction::mnemonic);
  ensure(row != table.end(), "the instruction table has the exchange instructions");
  return *row;
}

/// The two instructions that can change one setting of the receiving side.
struct Setter {
  const Instruction& while_idle;
  int longest_wait;
  const Instruction& while_sending;
  uint32_t most_words;
};

struct Rows {
  const Instruction& delay = row_named("delay");
  const Instruction& send = row_named("send");
  const Instruction& send64 = row_named("send64");
  const Instruction& sendoff = row_named("sendoff");
  const Instruction& sync = row_named("sync");
  Setter pointer = {row_named("delaypic"), kMaxDelayPicWait, row_named("sendpic"),
                    kMaxSendPicWords};
  Setter multiplexer = {row_named("delayxpic"), kMaxDelayXpicWait, row_named("sendxpic"),
                        kMaxSendXpicWords};
};

const Rows& rows() {
  static const Rows found;
  return found;
}

/// Fills the time between changes with sends or delays, in as few instructions as it can.
class CodeWriter {
 public:
  CodeWriter(const Timetable& timetable, size_t expected_words) : timetable_(timetable) {
    code_.reserve(expected_words);
  }

  void start_send(const Change& send) {
    pass_time_until(send.beat - 1);
    needs_address_ = send.value != send_address_ || send.is_wide != is_wide_;
    send_address_ = send.value;
    is_wide_ = send.is_wide;
    unsent_ = send.words;
  }

  /// Has the instruction that ends at `beat` change a setting.
  void set(const Setter& setter, Beat beat, uint32_t value) {
    if (timetable_.beats_for(unsent_) >= beat - now_) {
      const Beat merged =
          std::min(beat - now_ - (needs_address_ ? 1 : 0), timetable_.beats_for(setter.most_words));
      pass_time_until(beat - merged);
      send(setter.while_sending, timetable_.words_in(merged), value);
    } else {
      send_until(beat);
      const int64_t cycles = cycles_until(beat);
      const int64_t last = std::min<int64_t>(cycles, setter.longest_wait + 1);
      wait(cycles - last);
      emit(setter.while_idle, last - 1, value);
      now_ = beat;
    }
  }

  std::vector<uint32_t> finish(Beat beat) {
    pass_time_until(beat);
    emit(rows_.sync, static_cast<int>(Zone::Receive));
    return std::move(code_);
  }

 private:
  int64_t cycles_until(Beat beat) const {
    return int64_t{beat - now_} * timetable_.cycles_per_beat();
  }

  void emit(const Instruction& row, int64_t first, uint32_t second = 0) {
    code_.push_back(encode(row, {static_cast<int32_t>(first), static_cast<int32_t>(second)}));
  }

  void send(const Instruction& row, uint32_t most_words, uint32_t operand = 0) {
    const uint32_t words = std::min(unsent_, most_words);
    emit(row, words, operand);
    unsent_ -= words;
    send_address_ += words * exchange_word_bytes(is_wide_);
    needs_address_ = false;
    now_ += timetable_.beats_for(words);
  }

  void send_until(Beat beat) {
    while (unsent_ > 0 && now_ < beat) {
      const uint32_t most = needs_address_ ? kMaxSendWords : kMaxSendOffWords;
      const uint32_t words = timetable_.words_in(std::min(beat - now_, timetable_.beats_for(most)));
      if (needs_address_) {
        send(is_wide_ ? rows_.send64 : rows_.send, words, send_address_);
      } else {
        send(rows_.sendoff, words);
      }
    }
  }

  void wait(int64_t cycles) {
    for (; cycles > 0; cycles -= kMaxDelay + 1) {
      emit(rows_.delay, std::min<int64_t>(cycles - 1, kMaxDelay));
    }
  }

  void pass_time_until(Beat beat) {
    send_until(beat);
    wait(cycles_until(beat));
    now_ = beat;
  }

  const Timetable& timetable_;
  const Rows& rows_ = rows();
  std::vector<uint32_t> code_;
  Beat now_ = 0;
  uint32_t send_address_ = 0;
  uint32_t unsent_ = 0;
  bool needs_address_ = true;
  bool is_wide_ = false;
};

/// Whether the tile would store words that are not its own, were it to skip its change `index`
/// and go on listening.
bool would_overhear(const Timetable& timetable, uint32_t tile, size_t index) {
  const std::vector<Change>& changes = timetable[tile].changes;
  const Change& stop = changes[index];
  const uint32_t sender = stop.value % kWideSource;
  const Route route = timetable.route(sender, tile);
  const auto next = std::find_if(changes.begin() + index, changes.end(), [](const Change& change) {
    return change.kind == Change::Kind::Listen;
  });
  const Beat from = stop.beat - route.to_multiplexer;
  const Beat until = next != changes.end() ? next->beat - route.to_multiplexer
                                           : timetable[tile].done - route.to_memory;
  const auto is_busy = [&](uint32_t bus) {
    return timetable[bus].sending.first_gap(from, until - from).begin != from;
  };
  const bool is_wide = stop.value != sender;
  return from < until && (is_busy(sender) || (is_wide && is_busy(partner_of(sender))));
}

}  // namespace

std::vector<uint32_t> exchange_code(const Timetable& timetable, uint32_t tile) {
  const std::vector<Change>& changes = timetable[tile].changes;
  if (changes.empty()) return {};
  CodeWriter writer(timetable, changes.size() + 4);
  uint32_t source = kNoSourceTile;
  const auto listen = [&](Beat beat, uint32_t sender) {
    if (sender != source) writer.set(rows().multiplexer, beat, sender);
    source = sender;
  };
  for (size_t index = 0; index < changes.size(); ++index) {
    const Change& change = changes[index];
    switch (change.kind) {
      case Change::Kind::Send:
        writer.start_send(change);
        break;
      case Change::Kind::Point:
        writer.set(rows().pointer, change.beat, change.value);
        break;
      case Change::Kind::Listen:
        listen(change.beat, change.value);
        break;
      case Change::Kind::StopListening:
        if (would_overhear(timetable, tile, index)) listen(change.beat, kNoSourceTile);
        break;
    }
  }
  return writer.finish(timetable[tile].done);
}

}  // namespace ipusim
