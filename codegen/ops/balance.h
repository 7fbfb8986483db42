#pragma once

#include "codegen/layout/piece.h"
#include "codegen/program/program.h"

namespace ipusim {

/// Whether an op should work on a tensor where it lies: every element has a tile, and no tile has
/// so many that spreading them out would pay for the exchange.
bool is_balanced(const Program& program, const DistributedTensor& tensor);

}  // namespace ipusim
