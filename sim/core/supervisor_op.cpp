#include "sim/core/supervisor_op.h"

#include "isa/machine/instruction_fault.h"
#include "sim/core/issue.h"

namespace ipusim {
namespace {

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

}  // namespace

SupervisorOp SupervisorDecoder::decode_anew(uint32_t word) {
  const std::optional<DecodedInstruction> instruction = ipusim::decode(word);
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

SupervisorDecoder& SupervisorDecoder::of_this_thread() {
  thread_local constinit SupervisorDecoder decoder;
  return decoder;
}

}  // namespace ipusim
