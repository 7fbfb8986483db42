#include "sim/core/fast/exchange_script.h"

#include <algorithm>
#include <array>
#include <bit>
#include <string_view>

#include "isa/csr.h"
#include "isa/exchange_limits.h"
#include "isa/table/table_builder.h"

namespace ipusim {
namespace {

enum class Spends : uint8_t { Unknown, Delay, Send, WideSend, SendOn };
enum class Sets : uint8_t { Nothing, Pointer, Source };

struct Field {
  uint32_t of(uint32_t word) const { return min + (word >> shift & mask) * step; }

  uint32_t shift = 0;
  uint32_t mask = 0;
  uint32_t min = 0;
  uint32_t step = 0;
  uint32_t max = 0;
};

struct Form {
  std::string_view mnemonic;
  Spends spends = Spends::Unknown;
  Sets sets = Sets::Nothing;
  uint32_t opcode = 0;
  uint32_t opcode_mask = 0;
  std::array<Field, 2> fields{};
};

/// The exchange rows of the instruction table, in a shape that is quick to decode.
class Forms {
 public:
  Forms() {
    for (const Instruction& row : instruction_table()) {
      if (row.mnemonic == "sync") sync_receive_ = encode(row, {static_cast<int>(Zone::Receive)});
      const auto form = std::ranges::find(forms_, row.mnemonic, &Form::mnemonic);
      if (form != forms_.end()) learn(*form, row);
    }
  }

  const Form& of(uint32_t word) const { return forms_[by_opcode_[word >> table::kOpcodeShift]]; }
  uint32_t sync_receive() const { return sync_receive_; }

 private:
  void learn(Form& form, const Instruction& row) {
    form.opcode = row.opcode;
    form.opcode_mask = row.opcode_mask;
    for (size_t i = 0; i < row.operands.size(); ++i) {
      const OperandSpec& spec = row.operands[i];
      form.fields.at(i) = {spec.shift, (1U << spec.bits) - 1, static_cast<uint32_t>(spec.min),
                           spec.step, static_cast<uint32_t>(spec.max)};
    }
    for (uint32_t opcode = 0; opcode < by_opcode_.size(); ++opcode) {
      const uint32_t differences = (opcode << table::kOpcodeShift ^ row.opcode) & row.opcode_mask;
      if (differences >> table::kOpcodeShift == 0) by_opcode_[opcode] = &form - forms_.data();
    }
  }

  std::array<Form, 9> forms_ = {{
      {},
      {"delay", Spends::Delay},
      {"delaypic", Spends::Delay, Sets::Pointer},
      {"delayxpic", Spends::Delay, Sets::Source},
      {"send", Spends::Send},
      {"send64", Spends::WideSend},
      {"sendoff", Spends::SendOn},
      {"sendpic", Spends::SendOn, Sets::Pointer},
      {"sendxpic", Spends::SendOn, Sets::Source},
  }};
  std::array<uint8_t, 1U << (32 - table::kOpcodeShift)> by_opcode_{};
  uint32_t sync_receive_ = 0;
};

/// Gives up wherever ExchangeRecorder would fault, and leaves the fault to it.
class ScriptReader {
 public:
  ScriptReader(const TileState& tile, int64_t cycle, ExchangeEvents& events)
      : memory_(tile.memory),
        tiles_(tile.target.tiles),
        has_partner_(partner_of(tile.tile % tiles_) < tiles_),
        rate_(tile.target.exchange_bytes_per_cycle),
        rate_shift_(std::countr_zero(rate_)),
        cycle_(cycle),
        events_(events) {}

  int64_t cycle() const { return cycle_; }

  bool read(const Form& form, uint32_t word, uint32_t pc) {
    const uint32_t count = form.fields[0].of(word);
    const uint32_t place = form.fields[1].of(word);
    if (form.spends == Spends::Unknown || (word & form.opcode_mask) != form.opcode ||
        count > form.fields[0].max || place > form.fields[1].max) {
      return false;
    }
    if (form.spends == Spends::Delay) {
      cycle_ += count + 1;
    } else if (!send(form.spends, {cycle_, place, count, pc, form.spends == Spends::WideSend})) {
      return false;
    }
    if (form.sets == Sets::Nothing) return true;
    return form.sets == Sets::Pointer ? set_pointer(place, pc) : set_source(place, pc);
  }

 private:
  static uint32_t end_of(const SendEvent& send) {
    return send.address + send.words * exchange_word_bytes(send.is_wide);
  }

  bool send(Spends kind, SendEvent event) {
    if (kind == Spends::SendOn) {
      if (events_.sends.empty()) return false;
      event.address = end_of(events_.sends.back());
      event.is_wide = events_.sends.back().is_wide;
    }
    events_.sends.push_back(event);
    cycle_ += (event.words * kExchangeWordBytes + rate_ - 1) >> rate_shift_;
    return (has_partner_ || !event.is_wide) && event.address >= memory_.base() &&
           end_of(event) <= memory_.end();
  }

  bool set_pointer(uint32_t address, uint32_t pc) {
    events_.pointers.push_back({cycle_, address, pc});
    return address >= memory_.writable_base() && address < memory_.end();
  }

  bool set_source(uint32_t source, uint32_t pc) {
    const bool is_wide = source != kNoSourceTile && source >= kWideSource;
    if (is_wide) source -= kWideSource;
    events_.muxes.push_back({cycle_, source, pc, is_wide});
    return (has_partner_ || !is_wide) && (source == kNoSourceTile || source < tiles_);
  }

  const TileMemory& memory_;
  const uint32_t tiles_;
  const bool has_partner_;
  const uint32_t rate_;
  const int rate_shift_;
  int64_t cycle_;
  ExchangeEvents& events_;
};

}  // namespace

ExchangeScript read_exchange_script(const TileState& tile, const CodeSegment& code, uint32_t pc,
                                    uint32_t end, int64_t cycle, ExchangeEvents& events) {
  static const Forms forms;
  ScriptReader reader(tile, cycle, events);
  for (uint32_t at = pc; at < end; at += kInstructionBytes) {
    const uint32_t word = code.word_at(at);
    if (word == forms.sync_receive()) {
      return {pc, (at - pc) / kInstructionBytes, reader.cycle() - cycle};
    }
    if (!reader.read(forms.of(word), word, at)) break;
  }
  return {pc};
}

}  // namespace ipusim
