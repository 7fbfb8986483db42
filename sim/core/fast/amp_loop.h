#pragma once

#include <memory>
#include <span>

#include "sim/core/fast/decoded_blob.h"

namespace ipusim {

/// A routine for an `rpt` body that is one round of an AMP instruction, starting at any phase,
/// with `pace` instructions that load its operands and store its results. Null for any other.
std::unique_ptr<LoopRoutine> match_amp_loop(std::span<const Issue> body, VectorLevel level);

}  // namespace ipusim
