#include "sim/core/supervisor_op.h"

#include <array>

#include "isa/machine/instruction_fault.h"
#include "sim/core/issue.h"

namespace ipusim {
namespace {

constexpr int kCacheBits = 9;

uint16_t main_registers_except(const DecodedInstruction& instruction, Access excluded) {
  uint32_t registers = 0;
  for (size_t i = 0; i < instruction.row->operands.size(); ++i) {
    const OperandSpec& operand = instruction.row->operands[i];
    const int32_t first = instruction.operands[i];
    if (!is_main(operand.kind) || operand.access == excluded) continue;
    if (first < kGeneralMainRegisters) registers |= ((1U << operand.step) - 1) << first;
  }
  return static_cast<uint16_t>(registers);
}

SupervisorOp decode_anew(uint32_t word) {
  const std::optional<DecodedInstruction> instruction = decode(word);
  if (!instruction) refuse_word(word);
  if (instruction->starts_bundle) {
    raise_fault(FaultKind::BadInstruction, "the supervisor cannot issue a bundle");
  }
  if (!instruction->row->supervisor_may_issue) {
    raise_fault(FaultKind::BadInstruction, "only a worker can issue this '{}'",
                instruction->row->mnemonic);
  }
  return {*instruction, word, main_registers_except(*instruction, Access::Write),
          main_registers_except(*instruction, Access::Read)};
}

}  // namespace

const SupervisorOp& decode_for_supervisor(uint32_t word) {
  // Every tile has its own program, too long to keep decoded, but they share most of their words.
  thread_local constinit std::array<SupervisorOp, 1 << kCacheBits> recent{};
  SupervisorOp& op = recent[word * 0x9E37'79B1U >> (32 - kCacheBits)];
  if (op.word != word || op.instruction.row == nullptr) [[unlikely]] {
    op = decode_anew(word);
  }
  return op;
}

}  // namespace ipusim
