#include "graph/ops/registry.h"
#include "graph/shapes.h"

namespace ipusim::onnx {
namespace {

/// The axes are an attribute before opset `input_since`, and an input from then on.
std::vector<int> reduced_axes(OpCall& node, int rank, int64_t input_since) {
  std::vector<int64_t> axes;
  bool empty_means_none = false;
  if (node.opset() < input_since) {
    axes = node.ints("axes");
  } else {
    empty_means_none = node.flag("noop_with_empty_axes", false);
    if (node.optional_input(1)) axes = node.constant_ints(1);
  }
  return axes.empty() && !empty_means_none ? all_axes(rank) : normalize_axes(axes, rank);
}

std::vector<ValueId> reduce_sum(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  const std::vector<int> axes = reduced_axes(node, b.rank(x), 13);
  return {b.reduce(prim::ReduceOp::Sum, x, axes, node.flag("keepdims", true))};
}

}  // namespace

std::vector<OpDefinition> reduction_ops() { return {{&kOnnx, "ReduceSum", reduce_sum, {1}}}; }

}  // namespace ipusim::onnx
