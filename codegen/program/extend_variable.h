#pragma once

#include <algorithm>

#include "codegen/program/program.h"
#include "support/arithmetic.h"

namespace ipusim {

/// Grows a variable so that a codelet may finish with a whole vector that reaches `end`. A few
/// spare bytes cost less than copying the data to a longer buffer.
inline void extend_variable(Program& program, Address end) {
  int64_t& bytes = program.variables[end.variable].bytes;
  bytes = std::max(bytes, round_up(end.offset, kVariableAlignment));
}

}  // namespace ipusim
