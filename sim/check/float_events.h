#pragma once

#include <cstdint>
#include <vector>

#include "isa/machine/context.h"
#include "sim/check/checker.h"

namespace ipusim::check {

/// Lanes of a cell in which an instruction makes a NaN out of numbers, or overflows f16.
struct FloatEvent {
  CheckKind kind = CheckKind::Nan;
  int cell = 0;
  uint32_t bits = 0;
};

/// For an aux instruction that is about to issue.
std::vector<FloatEvent> float_events(const DecodedInstruction& instruction, const Context& context);

}  // namespace ipusim::check
