#pragma once

#include <map>
#include <optional>
#include <vector>

#include "codegen/poplar/graph_state.h"

namespace ipusim::poplar {

/// Where a graph's tensors lie, for the whole life of the program. A tile holds its elements of a
/// variable in the variable's row-major order. A part that vertices use by itself is set apart, in
/// memory of its own: it is then aligned, and a codelet that overruns it can be caught.
class TensorPlaces {
 public:
  /// Adds the variables to `program`. Throws Error if an element has no tile.
  TensorPlaces(const GraphState& graph, Program& program);

  const DistributedTensor& of(int32_t view);

  /// Whether only padding lies after this place in its variable.
  bool is_end(Address address) const { return bytes_used_.at(address.variable) == address.offset; }

 private:
  DistributedTensor place(const UserVariable& variable, const Layout& layout, Program& program);

  const GraphState& graph_;
  std::vector<std::optional<DistributedTensor>> tensors_;
  std::map<VariableId, int64_t> bytes_used_;
};

}  // namespace ipusim::poplar
