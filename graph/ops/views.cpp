// Ops that give their operand's elements a new shape or order.
#include <algorithm>

#include "graph/ops/operands.h"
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

std::vector<ValueId> identity(OpCall& node, GraphBuilder& b) { return {b.identity(node.input(0))}; }

std::vector<ValueId> squeeze(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  const Shape shape = b.shape(x);
  const std::vector<int> axes = normalize_axes(node.list("axes", 1, 13), b.rank(x));
  for (const int axis : axes) {
    if (shape[axis] != 1) fail("axis {} has length {}, and not 1", axis, shape[axis]);
  }
  Shape result = reduced_shape(shape, axes, false);
  if (axes.empty()) std::erase(result, 1);
  return {b.reshape(x, result)};
}

std::vector<ValueId> unsqueeze(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  const std::vector<int64_t> axes = node.required_list("axes", 1, 13);
  Shape shape = b.shape(x);
  for (const int axis : normalize_axes(axes, b.rank(x) + static_cast<int>(axes.size()))) {
    shape.insert(shape.begin() + axis, 1);
  }
  return {b.reshape(x, shape)};
}

std::vector<ValueId> expand(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  return {b.broadcast(x, broadcast_shapes(b.shape(x), node.constant_ints(1)))};
}

struct Blocks {
  int64_t size = 1;
  bool channels_first = false;  ///< the depth is ordered [channel, row, column]
};

Blocks read_blocks(OpCall& node, const Shape& image, int64_t mode_since) {
  if (image.size() != 4) fail("the input must be [batch, channels, height, width]");
  const int64_t size = node.integer("blocksize");
  check_steps({size}, 1, "the block size");
  return {size, node.opset() >= mode_since && choose<bool>(node, "mode", {"DCR", "CRD"})};
}

std::vector<ValueId> depth_to_space(OpCall& node, GraphBuilder& b) {
  ValueId x = node.input(0);
  const Shape in = b.shape(x);
  const auto [size, channels_first] = read_blocks(node, in, 11);
  if (in[1] % (size * size) != 0) fail("{0} channels do not fill blocks of {1}x{1}", in[1], size);
  const int64_t channels = in[1] / (size * size);
  if (channels_first) {
    x = b.transpose(b.reshape(x, {in[0], channels, size, size, in[2], in[3]}), {0, 1, 4, 2, 5, 3});
  } else {
    x = b.transpose(b.reshape(x, {in[0], size, size, channels, in[2], in[3]}), {0, 3, 4, 1, 5, 2});
  }
  return {b.reshape(x, {in[0], channels, in[2] * size, in[3] * size})};
}

std::vector<ValueId> space_to_depth(OpCall& node, GraphBuilder& b) {
  ValueId x = node.input(0);
  const Shape in = b.shape(x);
  const auto [size, channels_first] = read_blocks(node, in, 28);
  if (in[2] % size != 0 || in[3] % size != 0) {
    fail("an image of {0}x{1} does not divide into blocks of {2}x{2}", in[2], in[3], size);
  }
  x = b.reshape(x, {in[0], in[1], in[2] / size, size, in[3] / size, size});
  x = channels_first ? b.transpose(x, {0, 1, 3, 5, 2, 4}) : b.transpose(x, {0, 3, 5, 1, 2, 4});
  return {b.reshape(x, {in[0], in[1] * size * size, in[2] / size, in[3] / size})};
}

}  // namespace

std::vector<OpDefinition> view_ops() {
  return {
      {&kOnnx, "DepthToSpace", depth_to_space, {}, "Any type."},
      {&kOnnx, "Expand", expand, {1}, "Any type."},
      {&kOnnx, "Flatten", flatten, {}, "Any type."},
      {&kOnnx, "Identity", identity, {}, "Any type."},
      {&kOnnx, "Reshape", reshape, {1}, "Any type."},
      {&kOnnx, "SpaceToDepth", space_to_depth, {}, "Any type."},
      {&kOnnx, "Squeeze", squeeze, {1}, "Any type."},
      {&kOnnx, "Transpose", transpose, {}, "Any type."},
      {&kOnnx, "Unsqueeze", unsqueeze, {1}, "Any type."},
  };
}

}  // namespace ipusim::onnx
