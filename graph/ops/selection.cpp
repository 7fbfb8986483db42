#include "graph/ops/registry.h"
#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

int64_t read_k(OpCall& node) {
  if (node.opset() < 10) return node.integer("k");
  const std::vector<int64_t> k = node.constant_ints(1);
  if (k.size() != 1) fail("k must be one number, not {}", to_string(k));
  return k.front();
}

std::vector<ValueId> top_k(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  prim::Select select{.kind = prim::Select::Kind::Largest, .k = read_k(node)};
  if (node.opset() >= 11) {
    if (!node.flag("largest", true)) select.kind = prim::Select::Kind::Smallest;
    select.sorted = node.flag("sorted", true);
  }
  const int axis = normalize_axis(node.integer("axis", -1), b.rank(x));
  const auto [values, indices] = b.select(x, axis, select);
  return {values, b.cast(indices, DType::I64)};
}

/// It is always stable.
std::vector<ValueId> sort(OpCall& node, GraphBuilder& b) {
  using enum prim::Select::Kind;
  const ValueId x = node.input(0);
  const int axis = normalize_axis(node.integer("axis", -1), b.rank(x));
  node.ignore("stable");
  const prim::Select all{node.flag("descending", false) ? Largest : Smallest, b.shape(x)[axis]};
  const auto [values, indices] = b.select(x, axis, all);
  return {values, indices};
}

/// An index is the row-major offset within the reduced axes.
std::vector<ValueId> reduce_median(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  const Shape shape = b.shape(x);
  const std::vector<int> axes =
      node.has("axes") ? normalize_axes(node.ints("axes"), b.rank(x)) : all_axes(b.rank(x));
  const Shape result = reduced_shape(shape, axes, node.flag("keepdims", true));
  if (axes.empty()) return {x, b.full({DType::I32, shape}, 0)};

  std::vector<int> order = other_axes(axes, b.rank(x));
  Shape rows = pick_axes(shape, order);
  rows.push_back(element_count(pick_axes(shape, axes)));
  order.insert(order.end(), axes.begin(), axes.end());
  const auto [values, indices] =
      b.select(b.reshape(b.transpose(x, order), rows), -1, {.kind = prim::Select::Kind::Median});
  return {b.reshape(values, result), b.reshape(indices, result)};
}

}  // namespace

std::vector<OpDefinition> selection_ops() {
  return {
      {&kOnnx, "TopK", top_k, {1}, "Floats and integers. NaN is the largest value."},
      {&kGraphcore,
       "ReduceMedian",
       reduce_median,
       {},
       "Floats and integers. It is the lower middle value, or the first NaN."},
      {&kGraphcore,
       "Sort",
       sort,
       {},
       "Floats and integers. It is always stable. NaN is the largest value."},
  };
}

}  // namespace ipusim::onnx
