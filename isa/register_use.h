// Sets of general registers. Bit n is $mn, and bit kFirstAuxBit + n is $an.
#pragma once

#include <cstdint>

#include "isa/instruction.h"

namespace ipusim {

inline constexpr int kFirstAuxBit = 16;

/// Those that an operand names.
inline uint32_t registers_of(const OperandSpec& operand, int32_t value) {
  const auto from = [&](int bit) { return ((1U << operand.step) - 1) << bit; };
  if (is_main(operand.kind) && value < kGeneralMainRegisters) return from(value);
  if (is_aux(operand.kind) && value < kGeneralAuxRegisters) return from(kFirstAuxBit + value);
  return 0;
}

struct RegisterUse {
  uint32_t reads = 0;
  uint32_t writes = 0;
};

/// None for a missing half of a bundle.
inline RegisterUse register_use(const DecodedInstruction& instruction) {
  RegisterUse use;
  if (instruction.row == nullptr) return use;
  for (size_t i = 0; i < instruction.row->operands.size(); ++i) {
    const OperandSpec& operand = instruction.row->operands[i];
    const uint32_t registers = registers_of(operand, instruction.operands[i]);
    if (operand.access != Access::Write) use.reads |= registers;
    if (operand.access != Access::Read) use.writes |= registers;
  }
  return use;
}

// In these, bit n is $an.
inline uint32_t aux_reads(const DecodedInstruction& instruction) {
  return register_use(instruction).reads >> kFirstAuxBit;
}
inline uint32_t aux_writes(const DecodedInstruction& instruction) {
  return register_use(instruction).writes >> kFirstAuxBit;
}

}  // namespace ipusim
