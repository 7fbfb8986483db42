// Views and elementwise ops of constants, worked out at compile time.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace ipusim {

/// A constant, with its broadcast axes not expanded.
struct Folded {
  std::shared_ptr<const HostTensor> stored;  ///< each axis is as in `shape`, or has length 1
  Shape shape;
  bool exclusive = true;  ///< nothing else needs `stored`, so a result may take its place
  std::string name;       ///< the user's, for it or for what it came from
};

/// The result of a node, unless it is the device's job or folding would make the constants grow.
std::optional<Folded> fold_node(const Primitive& primitive, const std::vector<Folded>& operands,
                                const TensorType& result);

/// The elements of a small value that constants alone decide, such as a shape or a list of axes.
std::optional<HostTensor> evaluate(const Graph& graph, ValueId value);

/// The same for a short list of i64 that is a few nodes away from constants. If each step of a long
/// calculation is replaced by its result, `evaluate` never has far to look.
std::optional<HostTensor> fold_shape_arithmetic(const Graph& graph, ValueId value);

}  // namespace ipusim
