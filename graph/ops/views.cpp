#include <algorithm>

#include "graph/ops/registry.h"
#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

/// In `requested`, -1 takes what is left, and 0 copies a size from `from` if `zero_copies`.
Shape resolve_shape(const Shape& requested, const Shape& from, bool zero_copies) {
  Shape shape = requested;
  for (size_t axis = 0; zero_copies && axis < shape.size(); ++axis) {
    if (shape[axis] != 0) continue;
    if (axis >= from.size()) {
      fail("the shape {} copies axis {}, which the input lacks", to_string(requested), axis);
    }
    shape[axis] = from[axis];
  }
  if (std::ranges::count(shape, -1) > 1) {
    fail("the shape {} has more than one -1", to_string(requested));
  }
  const auto open = std::ranges::find(shape, -1);
  if (open == shape.end()) return shape;
  *open = 1;
  const int64_t known = element_count(shape);
  if (known == 0 || element_count(from) % known != 0) {
    fail("cannot reshape {} to {}", to_string(from), to_string(requested));
  }
  *open = element_count(from) / known;
  return shape;
}

std::vector<ValueId> reshape(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  const bool allow_zero = node.opset() >= 14 && node.flag("allowzero", false);
  return {b.reshape(x, resolve_shape(node.constant_ints(1), b.shape(x), !allow_zero))};
}

std::vector<ValueId> flatten(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  const Shape shape = b.shape(x);
  const int64_t axis = node.integer("axis", 1);
  const auto split =
      axis == b.rank(x) ? shape.end() : shape.begin() + normalize_axis(axis, b.rank(x));
  return {b.reshape(
      x, {element_count(Shape(shape.begin(), split)), element_count(Shape(split, shape.end()))})};
}

std::vector<ValueId> transpose(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  std::vector<int> permutation;
  for (const int64_t axis : node.ints("perm"))
    permutation.push_back(normalize_axis(axis, b.rank(x)));
  if (permutation.empty()) {
    permutation = all_axes(b.rank(x));
    std::ranges::reverse(permutation);
  }
  return {b.transpose(x, permutation)};
}

}  // namespace

std::vector<OpDefinition> view_ops() {
  return {
      {&kOnnx, "Flatten", flatten},
      {&kOnnx, "Reshape", reshape, {1}},
      {&kOnnx, "Transpose", transpose},
  };
}

}  // namespace ipusim::onnx
