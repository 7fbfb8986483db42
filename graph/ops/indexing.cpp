// Ops that read or write at positions that are data.
#include <algorithm>
#include <cmath>

#include "graph/ops/operands.h"
#include "graph/ops/registry.h"
#include "graph/scalars.h"
#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

using prim::NegativeIndices;
using prim::ScatterOp;

int read_axis(OpCall& node, GraphBuilder& b, int64_t fallback = 0) {
  return normalize_axis(node.integer("axis", fallback), b.rank(node.input(0)));
}

/// `names` are in the order of ScatterOp.
ScatterOp scatter_op(const std::string& name, const std::vector<std::string>& names) {
  return static_cast<ScatterOp>(position_among("reduction", name, names, /*any_case=*/true));
}

using ScatterFunction = std::function<ValueId(ValueId x, ValueId updates, prim::Scatter params)>;

/// Of each element and its updates. Integers round down.
ValueId scatter_mean(GraphBuilder& b, ValueId x, ValueId updates, const ScatterFunction& scatter) {
  const DType dtype = b.dtype(x);
  if (dtype == DType::Bool || b.dtype(updates) != dtype) {
    fail("a mean needs numbers of one type, not {} and {}", to_string(dtype),
         to_string(b.dtype(updates)));
  }
  const DType wide = is_float(dtype) ? DType::F32 : device_type(dtype);
  const ValueId sum = scatter(b.cast(x, wide), b.cast(updates, wide), {ScatterOp::Add});
  const ValueId count =
      scatter(b.full_like(sum, 1), b.full({wide, b.shape(updates)}, 1), {ScatterOp::Add});
  ValueId mean = b.div(sum, count);
  if (wide == DType::I32) mean = b.sub(mean, b.cast(b.less(sum, b.mul(mean, count)), wide));
  return b.cast(mean, dtype);
}

ValueId apply_reduction(OpCall& node, GraphBuilder& b, ValueId x, ValueId updates,
                        const ScatterFunction& scatter) {
  const std::string name = node.opset() >= 16 ? node.text("reduction", "none") : "none";
  if (name == "mean" && node.opset() >= 29) return scatter_mean(b, x, updates, scatter);
  return scatter(x, updates, {scatter_op(name, {"none", "add", "mul", "max", "min"})});
}

std::vector<ValueId> gather(OpCall& node, GraphBuilder& b) {
  return {b.index_select(node.input(0), read_axis(node, b), node.input(1))};
}

std::vector<ValueId> gather_elements(OpCall& node, GraphBuilder& b) {
  return {b.take_along_axis(node.input(0), read_axis(node, b), node.input(1))};
}

std::vector<ValueId> scatter_elements(OpCall& node, GraphBuilder& b) {
  const auto scatter = [&](ValueId x, ValueId updates, prim::Scatter params) {
    return b.put_along_axis(x, read_axis(node, b), node.input(1), updates, params);
  };
  return {apply_reduction(node, b, node.input(0), node.input(2), scatter)};
}

/// The operands of GatherND or ScatterND in the primitives' form.
struct Flattened {
  ValueId data = 0;
  ValueId indices = 0;
  Shape rows;  ///< as the user sees them
};

Flattened flatten_tuples(GraphBuilder& b, ValueId data, ValueId indices, int64_t batch_axes) {
  const Shape shape = b.shape(data);
  const Shape tuples = b.shape(indices);
  if (batch_axes < 0 || batch_axes >= std::min(b.rank(data), b.rank(indices)) ||
      tuples.back() < 1 || tuples.back() > b.rank(data) - batch_axes ||
      !std::equal(shape.begin(), shape.begin() + batch_axes, tuples.begin())) {
    fail("the indices {} do not name slices of the data {}, with {} batch axes", to_string(tuples),
         to_string(shape), batch_axes);
  }
  const int64_t width = tuples.back();
  const auto indexed = shape.begin() + batch_axes;
  const int64_t outer = element_count({shape.begin(), indexed});
  const int64_t count = element_count({tuples.begin() + batch_axes, tuples.end() - 1});
  Flattened flat{b.reshape(data, {outer, element_count({indexed, indexed + width}),
                                  element_count({indexed + width, shape.end()})}),
                 0,
                 {tuples.begin(), tuples.end() - 1}};
  flat.rows.insert(flat.rows.end(), indexed + width, shape.end());

  indices = b.reshape(indices, {outer, count, width});
  for (int64_t i = 0; i < width; ++i) {
    ValueId part = b.reshape(b.slice(indices, {0, 0, i}, {outer, count, 1}), {outer, count});
    // Looking it up among its axis's positions wraps it and checks it, before it is mixed in.
    if (width > 1) part = b.index_select(b.iota({indexed[i]}, 0), 0, part);
    if (i > 0) {
      part = b.add(part, b.mul(flat.indices, b.full_like(part, static_cast<double>(indexed[i]))));
    }
    flat.indices = part;
  }
  return flat;
}

std::vector<ValueId> gather_nd(OpCall& node, GraphBuilder& b) {
  const int64_t batch_axes = node.opset() >= 12 ? node.integer("batch_dims", 0) : 0;
  const Flattened flat = flatten_tuples(b, node.input(0), node.input(1), batch_axes);
  return {b.reshape(b.gather(flat.data, flat.indices), flat.rows)};
}

void require_shape(GraphBuilder& b, ValueId updates, const Shape& shape) {
  if (b.shape(updates) == shape) return;
  fail("the updates are {}, but the data and indices need {}", to_string(b.shape(updates)),
       to_string(shape));
}

std::vector<ValueId> scatter_nd(OpCall& node, GraphBuilder& b) {
  const Flattened flat = flatten_tuples(b, node.input(0), node.input(1), 0);
  require_shape(b, node.input(2), flat.rows);
  const ValueId updates =
      b.reshape(node.input(2), {1, b.shape(flat.indices)[1], b.shape(flat.data)[2]});
  const auto scatter = [&](ValueId x, ValueId rows, prim::Scatter params) {
    return b.scatter(x, flat.indices, rows, params);
  };
  return {b.reshape(apply_reduction(node, b, flat.data, updates, scatter), b.shape(node.input(0)))};
}

/// The positions that a dynamic slice covers on one axis.
struct Window {
  int axis = 0;
  ValueId positions = 0;
};

std::vector<Window> read_windows(OpCall& node, GraphBuilder& b) {
  const Shape shape = b.shape(node.input(0));
  const std::vector<int64_t> axes = node.ints("axes");
  const std::vector<int64_t> sizes = node.ints("sizes");
  node.ignore("noOverlap");
  const int64_t count = std::ssize(normalize_axes(axes, b.rank(node.input(0))));
  if (std::ssize(sizes) != count || element_count(b.shape(node.input(1))) != count) {
    fail("the axes {}, the sizes {} and the offsets {} must have as many entries", to_string(axes),
         to_string(sizes), to_string(b.type(node.input(1))));
  }
  const DType dtype = b.dtype(node.input(1));
  if (is_float(dtype)) fail("the offsets must be integers, not {}", to_string(dtype));
  const ValueId offsets = b.cast(b.reshape(node.input(1), {count}), DType::I64);
  std::vector<Window> windows;
  for (int64_t i = 0; i < count; ++i) {
    const int axis = normalize_axis(axes[i], b.rank(node.input(0)));
    if (sizes[i] < 0 || sizes[i] > shape[axis]) {
      fail("the size {} does not fit axis {} of {}", sizes[i], axis, to_string(shape));
    }
    const ValueId steps = b.cast(b.iota({sizes[i]}, 0), DType::I64);
    windows.push_back({axis, b.add(steps, b.slice(offsets, {i}, {1}))});
  }
  return windows;
}

/// x, and then what each window leaves of it.
std::vector<ValueId> cut_down(GraphBuilder& b, ValueId x, const std::vector<Window>& windows) {
  std::vector<ValueId> stages{x};
  for (const auto& [axis, positions] : windows) {
    stages.push_back(b.index_select(stages.back(), axis, positions, {NegativeIndices::Refuse}));
  }
  return stages;
}

std::vector<ValueId> dynamic_slice(OpCall& node, GraphBuilder& b) {
  const ValueId slice = cut_down(b, node.input(0), read_windows(node, b)).back();
  // A third input only offers its memory for the result.
  if (const auto buffer = node.optional_input(2); buffer && b.type(*buffer) != b.type(slice)) {
    fail("the slice is {}, but its buffer is {}", to_string(b.type(slice)),
         to_string(b.type(*buffer)));
  }
  return {slice};
}

std::vector<ValueId> dynamic_update(OpCall& node, GraphBuilder& b) {
  const std::vector<Window> windows = read_windows(node, b);
  const std::vector<ValueId> stages = cut_down(b, node.input(0), windows);
  ValueId updated = node.input(2);
  require_shape(b, updated, b.shape(stages.back()));
  for (size_t i = windows.size(); i-- > 0;) {
    updated = b.index_update(stages[i], windows[i].axis, windows[i].positions, updated,
                             {ScatterOp::Replace, NegativeIndices::Refuse});
  }
  return {updated};
}

/// What leaves every other value as it is under Max or Min.
double weakest(ScatterOp op, DType dtype) {
  if (is_float(dtype)) return op == ScatterOp::Max ? -INFINITY : INFINITY;
  const IntegerRange range = integer_range(size_of(dtype) > 4 ? device_type(dtype) : dtype);
  return static_cast<double>(op == ScatterOp::Max ? range.lowest : range.highest);
}

/// The indices are one vector for the whole of `axis`, or are broadcast to the updates' shape.
ValueId scatter_broadcast(GraphBuilder& b, ValueId x, int axis, ValueId indices, ValueId updates,
                          ScatterOp op) {
  const prim::Scatter params{op, NegativeIndices::Refuse};
  const Shape shape = b.shape(updates);
  const Shape vector{shape[axis]};
  if (b.shape(indices) == vector ||
      b.shape(indices) == reduced_shape(shape, other_axes({axis}, b.rank(updates)), true)) {
    return b.index_update(x, axis, b.reshape(indices, vector), updates, params);
  }
  return b.put_along_axis(x, axis, b.broadcast(indices, shape), updates, params);
}

std::vector<ValueId> scatter_reduce(OpCall& node, GraphBuilder& b) {
  const ValueId updates = node.input(0);
  const int axis = read_axis(node, b, -1);
  const std::string name = node.text("reduction", "sum");
  const ScatterOp op = scatter_op(name, {"none", "sum", "mul", "max", "min"});
  TensorType type = b.type(updates);
  type.shape[axis] = node.integer("axis_size");
  check_shape(type.shape);
  const auto scatter = [&](ValueId x, ValueId values, ScatterOp how) {
    return scatter_broadcast(b, x, axis, node.input(1), values, how);
  };

  if (const auto initial = node.optional_input(2)) {
    if (b.type(*initial) != type) {
      fail("the initial values are {}, but the result is {}", to_string(b.type(*initial)),
           to_string(type));
    }
    return {scatter(*initial, updates, op)};
  }
  if (op != ScatterOp::Max && op != ScatterOp::Min) {
    return {scatter(b.full(type, op == ScatterOp::Mul ? 1 : 0), updates, op)};
  }
  const ValueId named = scatter(b.full({DType::Bool, type.shape}, 0),
                                b.full({DType::Bool, b.shape(updates)}, 1), ScatterOp::Replace);
  const ValueId extremes = scatter(b.full(type, weakest(op, type.dtype)), updates, op);
  return {b.where(named, extremes, b.full(type, 0))};
}

}  // namespace

std::vector<OpDefinition> indexing_ops() {
  constexpr std::string_view kReads = "Any type. An index out of range is an error.";
  constexpr std::string_view kWrites =
      "Any type. Updates apply in order. An index out of range is an error.";
  constexpr std::string_view kWindows = "Any type. A slice that passes the end is an error.";
  return {
      {&kOnnx, "Gather", gather, {}, kReads},
      {&kOnnx, "GatherElements", gather_elements, {}, kReads},
      {&kOnnx, "GatherND", gather_nd, {}, kReads},
      {&kOnnx, "Scatter", scatter_elements, {}, kWrites},
      {&kOnnx, "ScatterElements", scatter_elements, {}, kWrites},
      {&kOnnx, "ScatterND", scatter_nd, {}, kWrites},
      {&kGraphcore, "DynamicSlice", dynamic_slice, {}, kWindows},
      {&kGraphcore, "DynamicUpdate", dynamic_update, {}, kWindows},
      {&kGraphcore,
       "ScatterReduce",
       scatter_reduce,
       {},
       "Any type. Without initial values, what no index names is 0, or 1 in a product."},
  };
}

}  // namespace ipusim::onnx
