#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graph/primitives.h"
#include "support/tensor.h"

namespace ipusim {

using ValueId = int32_t;

/// The user's node that a primitive came from. Errors and profiles use its name.
struct Origin {
  static constexpr int32_t kNone = -1;

  std::string name;
  std::string type;
};

struct Value {
  TensorType type;   ///< a device type, once the graph is simplified
  std::string name;  ///< the user's name for it, if any
  int32_t node = 0;
};

struct Node {
  Primitive primitive;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  int32_t origin = Origin::kNone;
};

/// A value that crosses the host link.
struct Port {
  std::string name;
  ValueId value = 0;
  DType host_dtype = DType::F32;  ///< what the model declares
};

/// Nodes are in an order in which they can run.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<Origin> origins;
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  const TensorType& type(ValueId value) const { return values[value].type; }
};

}  // namespace ipusim
