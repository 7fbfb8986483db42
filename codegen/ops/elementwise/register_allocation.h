#pragma once

#include <cstdint>
#include <vector>

#include "codegen/codelets/builder.h"
#include "codegen/ops/elementwise/loop_body.h"

namespace ipusim::elementwise {

struct AllocatedLoop {
  std::vector<Operation> preheader;  ///< loads the scalars that stay in registers
  std::vector<Operation> body;
  int64_t scratch_bytes = 0;  ///< for each worker
};

/// Fits a loop into the registers that `builder` has left, at least three of each kind, and spills
/// the rest. Registers to spare go to scalars, then to loading inputs early so that loads share
/// bundles with arithmetic. It emits nothing.
AllocatedLoop allocate_registers(CodeletBuilder& builder, LoopBody loop);

}  // namespace ipusim::elementwise
