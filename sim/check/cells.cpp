#include "sim/check/cells.h"

#include "isa/machine/instruction_fault.h"

namespace ipusim::check {
namespace {

template <typename AnyContext>
auto& float_cell(AnyContext& context, int cell) {
  if (cell == kTasCell) return context.tas;
  const int index = cell - kRegisterCells;
  auto& [working, staging] = context.accumulators;
  return index < kMaxAmpUnits ? working[index] : staging[index - kMaxAmpUnits];
}

}  // namespace

uint32_t read_cell(const Context& context, int cell) {
  if (cell < kFirstAuxCell) return context.m.get(cell);
  if (cell < kRegisterCells) return context.a.get(cell - kFirstAuxCell);
  return std::bit_cast<uint32_t>(float_cell(context, cell));
}

void write_cell(Context& context, int cell, uint32_t bits) {
  if (cell < kFirstAuxCell) {
    context.m.set(cell, bits);
  } else if (cell < kRegisterCells) {
    context.a.set(cell - kFirstAuxCell, bits);
  } else {
    float_cell(context, cell) = std::bit_cast<float>(bits);
  }
}

void try_out(const DecodedInstruction& instruction, Context& copy) {
  copy.fp.status = 0;
  copy.fp.control &= ~kFpExceptions;
  try {
    instruction.row->execute(copy, instruction.operands);
  } catch (const InstructionFault&) {
    return;  // the tile is about to raise it itself
  }
}

}  // namespace ipusim::check
