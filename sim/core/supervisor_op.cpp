#include "sim/core/supervisor_op.h"

#include "isa/machine/instruction_fault.h"
#include "isa/register_use.h"
#include "sim/core/issue.h"

namespace ipusim {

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
  const auto [reads, writes] = register_use(*instruction);
  return {*instruction, word, static_cast<uint16_t>(reads), static_cast<uint16_t>(writes)};
}

SupervisorDecoder& SupervisorDecoder::of_this_thread() {
  thread_local constinit SupervisorDecoder decoder;
  return decoder;
}

}  // namespace ipusim
