#pragma once

#include <cstdint>

#include "codegen/lowering.h"

namespace ipusim {

/// Gives every worker a stream of its own from the `seed` state, and moves that on for the next
/// run.
void seed_generators(Lowering& lowering, ValueId seed);

/// The same, but a worker gets the stream that its twins in the other replicas get.
void seed_replicas_alike(Lowering& lowering, ValueId seed);

/// Moves a tile's workers to new streams, which depend on the old ones, the replica and `salt`.
Vertex stir_generators(Program& program, int32_t tile, uint32_t salt);

/// Holds for the rest of the run.
void enable_stochastic_rounding(Program& program);

}  // namespace ipusim
