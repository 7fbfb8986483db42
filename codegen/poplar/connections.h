#pragma once

#include "codegen/poplar/graph.h"
#include "codegen/poplar/graph_state.h"

namespace ipusim::poplar {

/// Gives the vertex its arguments, and adds it to the set. Throws Error if they do not suit its
/// codelet's fields, or if it cannot run at the same time as the vertices that are there.
void connect_vertex(const GraphState& graph, UserVertex vertex, const Connections& connections,
                    UserComputeSet& set);

}  // namespace ipusim::poplar
