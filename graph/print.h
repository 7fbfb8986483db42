#pragma once

#include <string>

#include "graph/graph.h"

namespace ipusim {

/// One line for each node, such as `%2: f32[4] = add(%0, %1)  # sum (Add)`, then the outputs.
std::string to_string(const Graph& graph);

}  // namespace ipusim
