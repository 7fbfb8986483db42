#pragma once

#include <optional>
#include <string>

#include "isa/executable.h"
#include "isa/instruction.h"

namespace ipusim {

/// As the assembler reads it: "add $m0, $m1, 4". A branch is written from here: ". + 8".
std::string format_instruction(const DecodedInstruction& instruction);

/// A listing of the program's interface and of all its code, or of all that one tile holds.
std::string disassemble(const Executable& executable, std::optional<int> tile = std::nullopt);

}  // namespace ipusim
