#include "sim/core/exchange_recorder.h"

#include <algorithm>
#include <utility>

#include "isa/instruction.h"

namespace ipusim {
namespace {

constexpr FaultKind kClash = FaultKind::ExchangeClash;

}  // namespace

void ExchangeRecorder::restart(bool after_barrier) {
  phase_ = after_barrier ? Phase::Released : Phase::Computing;
  events_.clear();
  script_ = nullptr;
}

const ExchangeScript* ExchangeRecorder::take_script(const CodeSegment& code, uint32_t pc,
                                                    uint32_t end, int64_t cycle, int64_t limit) {
  if (phase_ != Phase::Released) return nullptr;
  auto script = scripts_.begin() + static_cast<ptrdiff_t>(next_script_);
  if (script == scripts_.end() || script->pc != pc) {
    script = std::ranges::lower_bound(scripts_, pc, {}, &ExchangeScript::pc);
  }
  has_script_events_ = script == scripts_.end() || script->pc != pc;
  if (has_script_events_) {
    const ExchangeScript found = read_exchange_script(tile_, code, pc, end, cycle, events_);
    script = scripts_.insert(script, found);
  }
  next_script_ = script - scripts_.begin() + 1;
  if (script->instructions == 0 || cycle + script->cycles >= limit) {
    events_.clear();
    return nullptr;
  }
  script_start_ = cycle;
  return script_ = &*script;
}

const ExchangeEvents& ExchangeRecorder::events() {
  if (script_ != nullptr && !std::exchange(has_script_events_, true)) {
    const CodeSegment& code = tile_.code.require(script_->pc);
    read_exchange_script(tile_, code, script_->pc, code.end(), script_start_, events_);
  }
  return events_;
}

void ExchangeRecorder::send(const SendEvent& send) {
  take_part();
  if (send.is_wide) require_partner();
  const TileMemory& memory = tile_.memory;
  if (send.address < memory.base() ||
      send.address + send.words * exchange_word_bytes(send.is_wide) > memory.end()) {
    raise_fault(FaultKind::BadAddress,
                "a send of {} words from {:#x} leaves tile memory, {:#x} to {:#x}", send.words,
                send.address, memory.base(), memory.end() - 1);
  }
  events_.sends.push_back(send);
}

const SendEvent& ExchangeRecorder::last_send() {
  take_part();
  if (events_.sends.empty()) raise_fault(kClash, "there is no earlier 'send' to continue");
  return events_.sends.back();
}

void ExchangeRecorder::set_receive_pointer(int64_t cycle, uint32_t pc, uint32_t address) {
  take_part();
  const TileMemory& memory = tile_.memory;
  if (address < memory.writable_base() || address >= memory.end()) {
    raise_fault(FaultKind::BadAddress,
                "the receive pointer {:#x} is outside writable memory, {:#x} to {:#x}", address,
                memory.writable_base(), memory.end() - 1);
  }
  events_.pointers.push_back({cycle, address, pc});
}

void ExchangeRecorder::set_source(int64_t cycle, uint32_t pc, uint32_t source) {
  take_part();
  const bool is_wide = source != kNoSourceTile && source >= kWideSource;
  if (is_wide) {
    require_partner();
    source -= kWideSource;
  }
  if (source != kNoSourceTile && source >= static_cast<uint32_t>(tile_.target.tiles)) {
    raise_fault(FaultKind::BadOperand, "cannot listen to tile {} on a chip of {} tiles", source,
                tile_.target.tiles);
  }
  events_.muxes.push_back({cycle, source, pc, is_wide});
}

void ExchangeRecorder::require_no_exchange(std::string_view what) const {
  if (phase_ == Phase::Exchanging) {
    raise_fault(kClash, "{} during an exchange; end it with 'sync receive' first", what);
  }
}

void ExchangeRecorder::require_partner() const {
  if (partner_of(tile_.tile % tile_.target.tiles) >= static_cast<uint32_t>(tile_.target.tiles)) {
    raise_fault(FaultKind::BadOperand,
                "64-bit exchange needs a pair, and the last of {} tiles has no partner",
                tile_.target.tiles);
  }
}

void ExchangeRecorder::take_part() {
  if (phase_ == Phase::Computing) {
    raise_fault(kClash, "an exchange must follow a barrier, with no store or launch in between");
  }
  phase_ = Phase::Exchanging;
  // Only a loop gets this far, and an endless one would fill the host's memory with events.
  const size_t most =
      (tile_.target.interleaved_base - tile_.target.memory_base) / kInstructionBytes;
  if (std::max(events_.sends.size(), events_.muxes.size() + events_.pointers.size()) > most) {
    raise_fault(kClash, "the exchange has not ended after {} instructions", most);
  }
}

}  // namespace ipusim
