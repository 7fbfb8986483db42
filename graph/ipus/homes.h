#pragma once

#include <vector>

#include "graph/ipus/units.h"

namespace ipusim {

/// Which chip does what. Nodes that the user did not place follow their data.
struct Homes {
  static constexpr int kEveryChip = -1;

  struct Entry {
    Unit unit;
    int chip = kEveryChip;  ///< for the markers of a loop that spans chips, and for replicas' swaps
  };

  std::vector<Entry> units;  ///< in order, without the floating nodes
  std::vector<int> values;   ///< of those that do not float
};

/// Throws Error if a branch or a loop without a trip count would span chips.
Homes find_homes(const Graph& graph);

}  // namespace ipusim
