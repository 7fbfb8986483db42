#pragma once

#include <functional>

#include "codegen/program/program.h"
#include "isa/executable.h"

namespace ipusim {

/// Gives variables their addresses, schedules the exchanges and writes each tile's code. Throws
/// OutOfMemoryError. `progress` is told how far it is, from 0 to 1.
Executable link(const Program& program, const std::function<void(double)>& progress = {});

}  // namespace ipusim
