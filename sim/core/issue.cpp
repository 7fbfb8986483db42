#include "sim/core/issue.h"

#include <bit>

#include "isa/machine/instruction_fault.h"
#include "isa/register_use.h"

namespace ipusim {
namespace {

constexpr FaultKind kBad = FaultKind::BadInstruction;

DecodedInstruction decode_for_worker(uint32_t word, const Target& target) {
  const std::optional<DecodedInstruction> instruction = decode(word);
  if (!instruction) refuse_word(word);
  const Instruction& row = *instruction->row;
  if (row.pipe == Pipe::Supervisor) {
    raise_fault(kBad, "only the supervisor can issue '{}'", row.mnemonic);
  }
  if (row.amp_units > target.amp_units) {
    raise_fault(kBad, "'{}' needs {} AMP units, but the tile has {}", row.mnemonic, row.amp_units,
                target.amp_units);
  }
  return *instruction;
}

}  // namespace

void refuse_word(uint32_t word) { raise_fault(kBad, "{:#010x} is no instruction", word); }

Issue fetch_issue(const CodeSegment& code, uint32_t pc, const Target& target) {
  const DecodedInstruction first = decode_for_worker(code.word_at(pc), target);
  if (first.row->pipe == Pipe::Aux) return {.aux = first};
  if (!first.starts_bundle) return {.main = first};

  if (!code.holds(pc + kInstructionBytes)) raise_fault(kBad, "the code ends inside a bundle");
  const DecodedInstruction second = decode_for_worker(code.word_at(pc + kInstructionBytes), target);
  if (second.row->pipe != Pipe::Aux) {
    raise_fault(kBad, "the second half of a bundle, '{}', is not an aux instruction",
                second.row->mnemonic);
  }
  if (const uint32_t both = aux_writes(first) & aux_writes(second); both != 0) {
    raise_fault(kBad, "both halves of the bundle write $a{}", std::countr_zero(both));
  }
  return {first, second};
}

}  // namespace ipusim
