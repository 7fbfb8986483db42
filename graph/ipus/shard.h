// From one graph to one for each chip.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace ipusim {

/// The graphs of one replica's chips, of which there are `ipus` / `graph.replicas`. Each has the
/// same Link nodes in the same order. A model with no placement of its own is cut into even parts.
/// `graph` is simplified. Throws Error if its placement cannot be followed.
std::vector<Graph> shard(Graph graph, int ipus);

// The steps of `shard`, in order.

/// Gives each chip consecutive nodes of the model, with about the same bytes to hold.
void place_evenly(Graph& graph, int chips);

/// Makes the stages of a pipelined loop work on different batches in each trip.
Graph pipeline(const Graph& graph);

/// Gives each chip its nodes, with a Link wherever values cross between chips or replicas.
std::vector<Graph> partition(const Graph& graph, int chips);

}  // namespace ipusim
