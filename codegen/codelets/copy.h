#pragma once

#include <cstdint>
#include <vector>

#include "codegen/program/loops.h"
#include "codegen/program/program.h"

namespace ipusim {

/// A strided copy within a tile. Without a source variable it writes zeros.
struct LocalCopy {
  Address from;
  Address to;
  Loops loops;
  int element_bytes = 4;
};

/// The vertices that make these copies. They must not depend on one another.
ComputeSet copy_vertices(Program& program, const std::vector<LocalCopy>& copies);

/// For planners: the slots that the workers together spend on a copy.
int64_t copy_slots(const Target& target, const LocalCopy& copy);

}  // namespace ipusim
