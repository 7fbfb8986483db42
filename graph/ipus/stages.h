#pragma once

#include <map>
#include <vector>

#include "graph/ipus/units.h"

namespace ipusim {

/// The body of a pipelined loop, by stage. Stages are numbered without gaps. The backward pass
/// mirrors the forward one, and shares its last stage.
struct Stages {
  std::vector<std::vector<Unit>> units;
  std::vector<int> chips;         ///< of each stage
  std::map<ValueId, int> values;  ///< of what the body makes or the loop carries, unless it floats
};

/// Throws Error if data would flow against the order of the stages.
Stages find_stages(const Graph& graph, Unit loop);

}  // namespace ipusim
