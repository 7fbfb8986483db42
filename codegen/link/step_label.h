#pragma once

#include "codegen/program/program.h"

namespace ipusim {

/// What profiles say of a step: its name, its op, the bytes that it moves and its codelets.
StepLabel label_step(const Program& program, const Step& step, StepKind kind);

}  // namespace ipusim
