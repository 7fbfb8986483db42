#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "isa/executable.h"
#include "isa/instruction.h"

namespace ipusim {

/// As the assembler reads it: "add $m0, $m1, 4". A branch goes to `label`, or without one is
/// written from here: ". + 8".
std::string format_instruction(const DecodedInstruction& instruction, std::string_view label = {});

/// A listing that assembles to the same program. Or all that one tile holds, as ordinary source.
std::string disassemble(const Executable& executable, std::optional<int> tile = std::nullopt);

}  // namespace ipusim
