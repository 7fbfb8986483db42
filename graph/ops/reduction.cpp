#include "graph/ops/axes.h"
#include "graph/ops/formula.h"
#include "graph/ops/registry.h"
#include "graph/shapes.h"

namespace ipusim::onnx {
namespace {

using prim::ReduceOp;
using Axes = std::vector<int>;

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

/// `kFunction` keeps the axes, and may widen.
template <Expr (*kFunction)(Expr, const Axes&), int kAxesInputSince = 18>
std::vector<ValueId> reduction(OpCall& node, GraphBuilder& b) {
  const Expr x{&b, node.input(0)};
  const Axes axes = reduced_axes(node, b.rank(x.id), kAxesInputSince);
  const Shape shape = reduced_shape(x.shape(), axes, node.flag("keepdims", true));
  return {b.reshape(kFunction(x, axes).to(x.dtype()).id, shape)};
}

template <ReduceOp kOp>
Expr plain(Expr x, const Axes& axes) {
  return reduce(kOp, x, axes, true);
}

template <ReduceOp kOp>
Expr extreme(Expr x, const Axes& axes) {
  return reduce(kOp, x.dtype() == DType::Bool ? x.to(DType::U32) : x, axes, true);
}

Expr mean(Expr x, const Axes& axes) {
  if (!is_float(x.dtype()) && x.dtype() != DType::Bool) return integer_mean(x, axes);
  return sum(x.widened(), axes, true) /
         static_cast<double>(element_count(pick_axes(x.shape(), axes)));
}

Expr l1_norm(Expr x, const Axes& axes) { return sum(abs(x), axes, true); }

Expr sum_of_squares(Expr x, const Axes& axes) {
  const Expr wide = x.widened();
  return sum(wide * wide, axes, true);
}

Expr l2_norm(Expr x, const Axes& axes) {
  const Expr squares = sum_of_squares(x.to(DType::F32), axes);
  const Expr norm = sqrt(squares);
  return with_slope(norm, squares, where(norm == 0, 0, 0.5 / norm));
}

Expr log_sum(Expr x, const Axes& axes) { return log(sum(x.to(DType::F32), axes, true)); }

Expr soft_maximum(Expr x, const Axes& axes) { return log_sum_exp(x.to(DType::F32), axes); }

template <prim::Select::Kind kKind>
std::vector<ValueId> index_of_extreme(OpCall& node, GraphBuilder& b) {
  const Expr x = number_input(node, b, 0);
  const int axis = normalize_axis(node.integer("axis", 0), b.rank(x.id));
  const int64_t length = x.shape()[axis];
  if (length == 0) fail("axis {} of {} has no elements to choose from", axis, to_string(x.shape()));
  const bool from_end = node.flag("select_last_index", false);
  const ValueId rows = from_end ? reverse_axis(b, x.id, axis) : x.id;
  Expr index = x.with(b.select(rows, axis, {.kind = kKind}).indices);
  if (from_end) index = static_cast<double>(length - 1) - index;
  const Shape shape = reduced_shape(x.shape(), {axis}, node.flag("keepdims", true));
  return {b.reshape(index.to(DType::I64).id, shape)};
}

/// Moves the elements along `axis`, and fills the gap with zeros.
Expr shifted(Expr x, int axis, int64_t distance) {
  Shape lower(x.shape().size(), 0);
  Shape upper = lower;
  lower[axis] = distance;
  upper[axis] = -distance;
  return x.with(x.builder->pad(x.id, lower, upper));
}

/// Each round doubles the number of terms that an element holds.
std::vector<ValueId> cumulative_sum(OpCall& node, GraphBuilder& b) {
  const Expr x = number_input(node, b, 0);
  const std::vector<int64_t> axes = node.constant_ints(1);
  if (axes.size() != 1) fail("the axis must be one number, not {}", to_string(axes));
  const int axis = normalize_axis(axes.front(), b.rank(x.id));
  const int64_t length = x.shape()[axis];
  const int64_t direction = node.flag("reverse", false) ? -1 : 1;
  Expr sums = x.widened();
  if (node.flag("exclusive", false) && length > 0) sums = shifted(sums, axis, direction);
  for (int64_t terms = 1; terms < length; terms *= 2) {
    sums = sums + shifted(sums, axis, direction * terms);
  }
  return {sums.to(x.dtype()).id};
}

constexpr std::string_view kThroughF32 = "Floats and integers. Integers go by way of f32.";
constexpr std::string_view kIndexing = "Floats and integers. NaN is the largest value.";

}  // namespace

std::vector<OpDefinition> reduction_ops() {
  return {
      {&kOnnx, "ArgMax", index_of_extreme<prim::Select::Kind::Largest>, {}, kIndexing},
      {&kOnnx, "ArgMin", index_of_extreme<prim::Select::Kind::Smallest>, {}, kIndexing},
      {&kOnnx, "CumSum", cumulative_sum, {1}, kNumbers},
      {&kOnnx, "ReduceL1", reduction<l1_norm>, {1}, kNumbers},
      {&kOnnx, "ReduceL2", reduction<l2_norm>, {1}, kThroughF32},
      {&kOnnx, "ReduceLogSum", reduction<log_sum>, {1}, kThroughF32},
      {&kOnnx, "ReduceLogSumExp", reduction<soft_maximum>, {1}, kThroughF32},
      {&kOnnx, "ReduceMax", reduction<extreme<ReduceOp::Max>>, {1}, kAnyType},
      {&kOnnx, "ReduceMean", reduction<mean>, {1}, kNumbers},
      {&kOnnx, "ReduceMin", reduction<extreme<ReduceOp::Min>>, {1}, kAnyType},
      {&kOnnx, "ReduceProd", reduction<plain<ReduceOp::Product>>, {1}, kNumbers},
      {&kOnnx, "ReduceSum", reduction<plain<ReduceOp::Sum>, 13>, {1}, kNumbers},
      {&kOnnx, "ReduceSumSquare", reduction<sum_of_squares>, {1}, kNumbers},
  };
}

}  // namespace ipusim::onnx
