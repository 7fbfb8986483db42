#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/primitives.h"
#include "support/tensor.h"

namespace ipusim {

using ValueId = int32_t;

struct Placement {
  std::optional<int> ipu;    ///< within a replica
  std::optional<int> stage;  ///< of a pipeline; by default, the IPU's number
};

/// The user's node that a primitive came from. Errors and profiles use its name.
struct Origin {
  static constexpr int32_t kNone = -1;

  std::string name;
  std::string type;
  bool in_model = false;  ///< as opposed to what training or a step adds
  Placement placement;
  int32_t forward = kNone;  ///< in the backward pass, the model's node that this is for
  int32_t repeats = kNone;  ///< the node that this recomputes, and whose bits it should give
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

  template <typename... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(primitive) || ...);
  }
  /// It only rearranges, repeats or pads its operands' elements.
  bool is_view() const {
    return is<prim::Reshape, prim::Transpose, prim::Slice, prim::Concat, prim::Pad, prim::Broadcast,
              prim::Identity>();
  }
  /// Its result is its first operand: it matters only to gradients.
  bool passes_through() const {
    const auto* elementwise = std::get_if<prim::Elementwise>(&primitive);
    return elementwise != nullptr ? elementwise->op == ElementwiseOp::Surrogate
                                  : is<prim::Identity>();
  }
  bool opens_scope() const { return is<prim::LoopBegin, prim::IfBegin, prim::Else>(); }
  bool closes_scope() const { return is<prim::LoopEnd, prim::Else, prim::IfEnd>(); }
  /// It steers the program, and may have no results.
  bool is_control() const { return opens_scope() || closes_scope() || is<prim::Assign>(); }
};

/// A value that crosses the host link. Inside loops, the host's tensor has one more axis, first,
/// with an entry for each time that it crosses.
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
  std::vector<Port> states;
  int replicas = 1;  ///< copies that run side by side, each on its own inputs

  const TensorType& type(ValueId value) const { return values[value].type; }
  const Node& producer(ValueId value) const { return nodes[values[value].node]; }
};

}  // namespace ipusim
