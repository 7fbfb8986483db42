#pragma once

#include "codegen/poplar/tensor_places.h"

namespace ipusim::poplar {

/// Appends the compute set, between the copies that fetch and return what is not in place.
void emit_vertices(const GraphState& graph, const UserComputeSet& set, TensorPlaces& places,
                   Program& program);

}  // namespace ipusim::poplar
