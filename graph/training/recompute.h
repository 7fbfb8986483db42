#pragma once

#include <cstdint>
#include <map>

#include "graph/graph.h"
#include "graph/training/options.h"

namespace ipusim {

/// What the user asked of one node of the model.
enum class RecomputeMark : uint8_t {
  Keep,
  Recompute,
  Checkpoint,  ///< kept, and what lies between checkpoints is recomputed
};

using RecomputeMarks = std::map<int32_t, RecomputeMark>;  ///< by origin

/// Lets the backward pass read copies of forward values, each made just before it is needed, so
/// that the first ones die early. The graph must still have its identities: they carry the marks.
Graph recompute(const Graph& graph, Recomputation policy, const RecomputeMarks& marks);

}  // namespace ipusim
