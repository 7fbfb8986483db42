#include "graph/onnx/proto.h"
#include "graph/ops/registry.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

/// Before opset 7 only the second operand broadcasts, on request, lined up with the first at
/// `axis`.
ValueId legacy_broadcast(OpCall& node, GraphBuilder& b, ValueId x, const Shape& target) {
  Shape shape = b.shape(x);
  const int64_t spare = std::ssize(target) - std::ssize(shape);
  const int64_t axis = node.integer("axis", spare);
  if (!node.flag("broadcast", false)) {
    if (shape != target) fail("the shapes differ, and the attribute 'broadcast' is not set");
    return x;
  }
  if (axis < 0 || axis > spare) fail("the second operand does not fit the first at axis {}", axis);
  shape.insert(shape.end(), spare - axis, 1);
  return b.broadcast(b.reshape(x, shape), target);
}

template <ElementwiseOp kOp>
std::vector<ValueId> binary(OpCall& node, GraphBuilder& b) {
  const ValueId first = node.input(0);
  ValueId second = node.input(1);
  if (node.opset() < 7) second = legacy_broadcast(node, b, second, b.shape(first));
  return {b.elementwise(kOp, {first, second})};
}

std::vector<ValueId> relu(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  return {b.max(x, b.full_like(x, 0))};
}

std::vector<ValueId> cast(OpCall& node, GraphBuilder& b) {
  // These two concern only 8-bit floats.
  node.ignore("saturate");
  node.ignore("round_mode");
  return {b.cast(node.input(0), to_dtype(node.integer("to")))};
}

}  // namespace

std::vector<OpDefinition> elementwise_ops() {
  return {
      {&kOnnx, "Add", binary<ElementwiseOp::Add>},
      {&kOnnx, "Cast", cast},
      {&kOnnx, "Mul", binary<ElementwiseOp::Mul>},
      {&kOnnx, "Relu", relu},
  };
}

}  // namespace ipusim::onnx
