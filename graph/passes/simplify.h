#pragma once

#include "graph/graph.h"

namespace ipusim {

/// Makes a graph ready for the compiler: constants are folded, every value has a device type, and
/// every node but the inputs leads to an output. Throws Error if a constant does not fit its type.
Graph simplify(const Graph& graph);

}  // namespace ipusim
