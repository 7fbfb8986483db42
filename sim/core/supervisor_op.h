#pragma once

#include <cstdint>

#include "isa/instruction.h"

namespace ipusim {

/// An instruction that a supervisor may issue, with its general main registers, a bit for each.
struct SupervisorOp {
  DecodedInstruction instruction;
  uint32_t word = 0;
  uint16_t reads = 0;
  uint16_t writes = 0;
};

/// Throws InstructionFault for any other word. The result lasts until this thread's next call.
const SupervisorOp& decode_for_supervisor(uint32_t word);

}  // namespace ipusim
