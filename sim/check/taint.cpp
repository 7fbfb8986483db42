#include "sim/check/taint.h"

#include <algorithm>
#include <utility>

namespace ipusim::check {
namespace {

using Place = MemoryAccess::Place;

constexpr int kTrials = 2;

/// Between them, the trials flip every tainted bit. In place of a zero, the first puts a NaN and
/// the second a large number, in either float format.
uint32_t disturb(int trial, uint32_t value, uint32_t bits) {
  constexpr uint32_t kLarge = 0x7555'7555;
  return trial == 0 ? value | bits : value ^ (bits & (value | kLarge));
}

/// Past the registers if it is a register that keeps nothing.
int cell_of(const MemoryAccess& access, int word) {
  const bool is_main = access.place == Place::Main;
  const int reg = access.first + word;
  if (reg >= (is_main ? kGeneralMainRegisters : kGeneralAuxRegisters)) return kCells;
  return is_main ? reg : kFirstAuxCell + reg;
}

int words_in(const MemoryAccess& access) {
  return static_cast<int>(std::max(1U, access.bytes / kWordBytes));
}

/// These reach beyond the context, so they cannot be tried.
bool uses_supervisor_port(const Instruction& row) {
  return row.pipe == Pipe::Supervisor ||
         (row.pipe == Pipe::Main &&
          std::ranges::count(row.operands, OperandKind::Csr, &OperandSpec::kind) > 0);
}

bool same_course(const Context& a, const Context& b) {
  return a.flow == b.flow && (a.flow == Flow::Next || a.flow_value == b.flow_value) &&
         a.fp.control == b.fp.control && a.fp.prng.state == b.fp.prng.state;
}

}  // namespace

Taint::Taint(const Target& target, uint32_t blank)
    : memory_(target, blank), threads_(target.workers + 1) {}

void Taint::restart() {
  std::ranges::fill(threads_, Thread{});
  trust_weights();
}

void Taint::begin(const IssueView& issue) {
  context_ = &issue.context;
  thread_ = &threads_[issue.worker + 1];
  written_ = 0;
  writes_accumulators_ = false;
  changes_.clear();
}

void Taint::end() {
  Thread& thread = *thread_;
  for_each_cell(thread.registers & written_, writes_accumulators_,
                [&](int cell) { thread.bits[cell] = 0; });
  thread.registers &= ~written_;
  thread.accumulators &= !writes_accumulators_;
  for (const auto& [cell, bits, reason] : changes_) {
    thread.bits[cell] |= bits;
    thread.reasons[std::min(cell, kRegisterCells)] = reason;
    if (cell < kRegisterCells) {
      thread.registers |= 1U << cell;
    } else {
      thread.accumulators = true;
    }
  }
}

/// The earliest among the registers. The accumulators often hold old padding, so they come last.
const Suspicion* Taint::reason_in(uint32_t registers, const Effects& effects) const {
  const Suspicion* reason = nullptr;
  for_each_cell(registers & thread_->registers, false, [&](int cell) {
    const Suspicion& own = thread_->reasons[cell];
    if (reason == nullptr || own.site.cycle < reason->site.cycle) reason = &own;
  });
  if (reason != nullptr) return reason;
  if (effects.reads_weights && has_tainted_weights_) return &weight_reason_;
  return effects.uses_accumulators && thread_->accumulators ? &thread_->reasons.back() : nullptr;
}

bool Taint::reads_taint(const DecodedInstruction& instruction) const {
  return reason_in(register_use(instruction).reads, effects_of(*instruction.row)) != nullptr;
}

Context Taint::disturbed(int trial, uint32_t registers, const Effects& effects) {
  Context copy = *context_;
  for_each_cell(registers & thread_->registers, effects.uses_accumulators && thread_->accumulators,
                [&](int cell) {
                  write_cell(copy, cell,
                             disturb(trial, read_cell(copy, cell), thread_->bits[cell]));
                });
  if (effects.reads_weights && has_tainted_weights_) {
    auto cells = std::bit_cast<std::array<uint32_t, kWeightCells>>(copy.weights->words);
    for (int cell = 0; cell < kWeightCells; ++cell) {
      cells[cell] = disturb(trial, cells[cell], weight_bits_[cell]);
    }
    trial_weights_.words = std::bit_cast<decltype(Weights::words)>(cells);
    copy.weights = &trial_weights_;
  }
  return copy;
}

bool Taint::moves_address(const DecodedInstruction& instruction, uint32_t registers) {
  const uint32_t main_registers = registers & ((1U << kFirstAuxCell) - 1);
  if ((main_registers & thread_->registers) == 0) return false;
  const MemoryAccesses actual = memory_accesses(instruction, *context_);
  for (int trial = 0; trial < kTrials; ++trial) {
    const MemoryAccesses tried = memory_accesses(instruction, disturbed(trial, main_registers, {}));
    if (!std::ranges::equal(actual, tried, {}, &MemoryAccess::address, &MemoryAccess::address)) {
      return true;
    }
  }
  return false;
}

bool Taint::spread(const DecodedInstruction& instruction, RegisterUse use,
                   const Suspicion& reason) {
  const Effects& effects = effects_of(*instruction.row);
  Context actual = *context_;
  try_out(instruction, actual);
  std::array<uint32_t, kCells> changed{};
  bool changes_course = false;
  for (int trial = 0; trial < kTrials; ++trial) {
    Context tried = disturbed(trial, use.reads, effects);
    try_out(instruction, tried);
    changes_course |= !same_course(actual, tried);
    for_each_cell(use.writes, effects.uses_accumulators, [&](int cell) {
      changed[cell] |= read_cell(actual, cell) ^ read_cell(tried, cell);
    });
  }
  writes_accumulators_ |= effects.uses_accumulators;
  for_each_cell(use.writes, effects.uses_accumulators,
                [&](int cell) { taint(cell, changed[cell], reason); });
  return changes_course;
}

const Suspicion* Taint::compute(const DecodedInstruction& instruction) {
  if (instruction.row == nullptr) return nullptr;
  if (thread_->registers == 0 && !thread_->accumulators && !has_tainted_weights_) return nullptr;
  const Instruction& row = *instruction.row;
  const RegisterUse use = register_use(instruction);
  written_ |= use.writes;
  const Suspicion* reason = reason_in(use.reads, effects_of(row));
  if (reason == nullptr || uses_supervisor_port(row)) return reason;
  const bool decides = row.memory == MemoryUse::None ? spread(instruction, use, *reason)
                                                     : moves_address(instruction, use.reads);
  return decides ? reason : nullptr;
}

void Taint::taint(int cell, uint32_t bits, const Suspicion& reason) {
  if (bits != 0 && cell < kCells) changes_.push_back({cell, bits, reason});
}

void Taint::put(const MemoryAccess& load, int word, uint32_t bits, const Suspicion& reason) {
  if (load.place != Place::Weights) return taint(cell_of(load, word), bits, reason);
  if (load.first + word >= kWeightCells) return;
  const bool was_tainted = std::exchange(weight_bits_[load.first + word], bits) != 0;
  if (bits != 0) weight_reason_ = reason;
  if (was_tainted || bits != 0) {
    has_tainted_weights_ = std::ranges::count(weight_bits_, 0U) < kWeightCells;
  }
}

void Taint::taint(const MemoryAccess& load, const Suspicion& reason) {
  for (int word = 0; word < words_in(load); ++word) put(load, word, kAllBits, reason);
}

void Taint::load(const MemoryAccess& access, const Suspicion& unwritten) {
  for (int word = 0; word < words_in(access); ++word) {
    const uint32_t address = access.address + word * kWordBytes;
    const uint32_t bits = memory_.bits(address, std::min(access.bytes, kWordBytes));
    const Suspicion* reason = bits == 0 ? nullptr : memory_.reason(address);
    put(access, word, access.widen != nullptr ? access.widen(bits) : bits,
        reason != nullptr ? *reason : unwritten);
  }
}

void Taint::store(const MemoryAccess& access) {
  for (int word = 0; word < words_in(access); ++word) {
    const int cell = cell_of(access, word);
    const uint32_t bits = cell < kCells ? thread_->bits[cell] : 0;
    memory_.set(access.address + word * kWordBytes, bits,
                bits == 0 ? nullptr : &thread_->reasons[cell]);
  }
}

}  // namespace ipusim::check
