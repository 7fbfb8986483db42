#pragma once

#include "graph/graph.h"

namespace ipusim {

/// Keeps the inputs, and what the outputs need.
Graph remove_dead_nodes(const Graph& graph);

/// Moves the constant scale and shift of a batch norm into the constant weights and bias of a
/// convolution whose result nothing else reads.
Graph fold_batch_norms(const Graph& graph);

/// Replaces views and elementwise ops of constants, and empty results, by constants. Broadcasts
/// stay views, and identities go.
Graph fold_constants(const Graph& graph);

/// Gives every value its device type. Integers of 8 and 16 bits still wrap at their own width.
Graph narrow_types(const Graph& graph);

}  // namespace ipusim
