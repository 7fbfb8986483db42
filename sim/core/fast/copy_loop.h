#pragma once

#include <memory>
#include <span>

#include "sim/core/fast/decoded_blob.h"

namespace ipusim {

/// A routine for an `rpt` body that only copies or fills memory. Null for any other.
std::unique_ptr<LoopRoutine> match_copy_loop(std::span<const Issue> body);

}  // namespace ipusim
