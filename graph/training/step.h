#pragma once

#include <optional>

#include "graph/graph.h"
#include "graph/training/options.h"

namespace ipusim {

/// Throws Error on counts and periods that do not go together.
void check_step_options(const StepOptions& options);

/// Wraps the graph of one micro-batch in the loops of a whole step. Its nodes from
/// `first_update_node` on run once for each batch; with accumulation they may read only states.
Graph build_step(const Graph& micro_batch, std::optional<size_t> first_update_node,
                 const StepOptions& options);

}  // namespace ipusim
