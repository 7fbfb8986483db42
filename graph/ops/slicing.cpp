// Ops that cut tensors apart and join them together.
#include <algorithm>

#include "graph/fold/fold.h"
#include "graph/ops/axes.h"
#include "graph/ops/operands.h"
#include "graph/ops/registry.h"
#include "graph/scalars.h"
#include "graph/shapes.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

std::vector<ValueId> concat(OpCall& node, GraphBuilder& b) {
  std::vector<ValueId> parts{node.input(0)};
  for (int i = 1; i < node.input_count(); ++i) parts.push_back(node.input(i));
  return {b.concat(parts, normalize_axis(node.integer("axis"), b.rank(parts.front())))};
}

std::vector<int64_t> split_sizes(OpCall& node, int64_t length) {
  const int parts = node.output_count();
  if (parts == 0) fail("it has no outputs");
  std::vector<int64_t> sizes = node.list("split", 1, 13);
  if (node.opset() >= 18 && node.has("num_outputs")) {
    if (!sizes.empty()) fail("it has both split and num_outputs: remove one");
    if (const int64_t stated = node.integer("num_outputs"); stated != parts) {
      fail("num_outputs is {}, but it has {} outputs", stated, parts);
    }
    const int64_t size = ceil_div(length, int64_t{parts});
    for (int i = 0; i < parts; ++i)
      sizes.push_back(std::clamp<int64_t>(length - i * size, 0, size));
  }
  if (sizes.empty()) sizes.assign(parts, length / parts);
  require_entries(sizes.size(), parts, "split");
  WideInt total = 0;
  for (const int64_t size : sizes) total += size;
  if (total != length || std::ranges::min(sizes) < 0) {
    fail("cannot split an axis of length {} into {}", length, to_string(sizes));
  }
  return sizes;
}

std::vector<ValueId> split(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  const int axis = normalize_axis(node.integer("axis", 0), b.rank(x));
  std::vector<ValueId> parts;
  int64_t start = 0;
  for (const int64_t size : split_sizes(node, b.shape(x)[axis])) {
    parts.push_back(slice_axis(b, x, axis, {start, size}));
    start += size;
  }
  return parts;
}

/// Bounds count from the end if they are negative, and are then clamped to the axis.
Span clamped_span(int64_t start, int64_t end, int64_t step, int64_t length) {
  if (step == 0) fail("a step must not be 0");
  if (length == 0) return {};
  step = std::clamp(step, -length, length);
  const int64_t back = step < 0 ? 1 : 0;
  start = std::clamp<int64_t>(start < 0 ? start + length : start, 0, length - back);
  end = std::clamp(end < 0 ? end + length : end, -back, length - back);
  const int64_t distance = std::max<int64_t>(step < 0 ? start - end : end - start, 0);
  return {start, ceil_div(distance, std::abs(step)), step};
}

std::vector<ValueId> slice(OpCall& node, GraphBuilder& b) {
  ValueId x = node.input(0);
  const std::vector<int64_t> starts = node.required_list("starts", 1, 10);
  const std::vector<int64_t> ends = node.required_list("ends", 2, 10);
  const std::vector<int> axes = listed_axes(node.list("axes", 3, 10), starts.size(), b.rank(x));
  const bool has_steps = node.opset() >= 10 && node.optional_input(4);
  const std::vector<int64_t> steps = has_steps ? node.constant_ints(4) : Shape(axes.size(), 1);
  require_entries(starts.size(), axes.size(), "starts");
  require_entries(ends.size(), axes.size(), "ends");
  require_entries(steps.size(), axes.size(), "steps");
  for (size_t i = 0; i < axes.size(); ++i) {
    x = slice_axis(b, x, axes[i], clamped_span(starts[i], ends[i], steps[i], b.shape(x)[axes[i]]));
  }
  return {x};
}

enum class PadMode : uint8_t { Constant, Edge, Reflect, Wrap };

/// Amounts for one axis. Negative ones cut.
struct Margins {
  int axis = 0;
  int64_t lower = 0;
  int64_t upper = 0;
};

/// With zeros, if there is no `value`.
ValueId pad_with_value(GraphBuilder& b, ValueId x, const Margins& margins,
                       std::optional<ValueId> value) {
  const int axis = margins.axis;
  Shape lower(b.rank(x), 0);
  Shape upper(b.rank(x), 0);
  lower[axis] = margins.lower;
  upper[axis] = margins.upper;
  if (!value) return b.pad(x, lower, upper);
  const auto border = [&](int64_t& amount) {
    Shape shape = b.shape(x);
    shape[axis] = std::max<int64_t>(amount, 0);
    amount -= shape[axis];
    return b.broadcast(*value, shape);
  };
  const ValueId grown = b.concat({border(lower[axis]), x, border(upper[axis])}, axis);
  return b.pad(grown, lower, upper);
}

/// `count` elements from `start`, of `period` repeated without end in both directions.
ValueId repeated_span(GraphBuilder& b, ValueId period, int axis, int64_t start, int64_t count) {
  const int64_t length = b.shape(period)[axis];
  start = (start % length + length) % length;
  const int64_t copies = std::max<int64_t>(ceil_div(start + count, length), 1);
  return slice_axis(b, repeat_axis(b, period, axis, copies, Repeat::Whole), axis, {start, count});
}

/// The modes that take the borders from what is left of x after the cuts.
ValueId pad_with_elements(GraphBuilder& b, ValueId x, const Margins& margins, PadMode mode) {
  const int axis = margins.axis;
  const int64_t lower = std::max<int64_t>(margins.lower, 0);
  const int64_t upper = std::max<int64_t>(margins.upper, 0);
  x = pad_with_value(b, x, {axis, margins.lower - lower, margins.upper - upper}, {});
  if (lower + upper == 0) return x;
  const int64_t length = b.shape(x)[axis];
  if (length == 0) fail("axis {} has no elements for the padding to copy", axis);

  ValueId before = x;
  ValueId after = x;
  if (mode == PadMode::Edge) {
    before = slice_axis(b, x, axis, {0, 1});
    after = slice_axis(b, x, axis, {length - 1, 1});
  } else if (mode == PadMode::Reflect && length > 2) {
    before = after = b.concat({x, slice_axis(b, x, axis, {length - 2, length - 2, -1})}, axis);
  }
  return b.concat({repeated_span(b, before, axis, -lower, lower), x,
                   repeated_span(b, after, axis, length, upper)},
                  axis);
}

/// Absent if it is known to be zero.
std::optional<ValueId> pad_value(OpCall& node, GraphBuilder& b, DType dtype) {
  const std::optional<ValueId> value =
      node.opset() >= 11 ? node.optional_input(2)
                         : b.cast(b.full({DType::F32, {}}, node.real("value", 0)), dtype);
  if (!value || b.is_empty(*value)) return {};
  if (b.dtype(*value) != dtype || element_count(b.shape(*value)) != 1) {
    fail("the value to pad with must be one {}, not {}", to_string(dtype),
         to_string(b.type(*value)));
  }
  if (evaluate(b.graph(), *value) == HostTensor::zeros(b.type(*value))) return {};
  return b.reshape(*value, {});
}

std::vector<ValueId> pad(OpCall& node, GraphBuilder& b) {
  ValueId x = node.input(0);
  const auto mode = choose<PadMode>(node, "mode", {"constant", "edge", "reflect", "wrap"});
  const bool has_axes = node.opset() >= 18 && node.optional_input(3);
  const std::vector<int> axes =
      has_axes ? listed_axes(node.constant_ints(3), 0, b.rank(x)) : all_axes(b.rank(x));
  const std::vector<int64_t> pads = node.required_list("pads", 1, 11);
  require_entries(pads.size(), 2 * axes.size(), "pads");
  check_padding(pads, static_cast<int>(pads.size()));
  const std::optional<ValueId> value = pad_value(node, b, b.dtype(x));
  for (size_t i = 0; i < axes.size(); ++i) {
    const Margins margins{axes[i], pads[i], pads[axes.size() + i]};
    x = mode == PadMode::Constant ? pad_with_value(b, x, margins, value)
                                  : pad_with_elements(b, x, margins, mode);
  }
  return {x};
}

std::vector<ValueId> tile(OpCall& node, GraphBuilder& b) {
  ValueId x = node.input(0);
  const std::vector<int64_t> repeats = node.constant_ints(1);
  require_entries(repeats.size(), b.rank(x), "repeats");
  for (int axis = 0; axis < b.rank(x); ++axis) {
    if (repeats[axis] < 0) fail("repeats {} must not be negative", to_string(repeats));
    x = repeat_axis(b, x, axis, repeats[axis], Repeat::Whole);
  }
  return {x};
}

std::vector<ValueId> subsample(OpCall& node, GraphBuilder& b) {
  ValueId x = node.input(0);
  const std::vector<int64_t> strides = node.ints("strides");
  require_entries(strides.size(), b.rank(x), "strides");
  for (int axis = 0; axis < b.rank(x); ++axis) {
    if (strides[axis] <= 0) fail("Strides invalid. {} stride at index {}", strides[axis], axis);
    x = slice_axis(b, x, axis, clamped_span(0, INT64_MAX, strides[axis], b.shape(x)[axis]));
  }
  return {x};
}

std::vector<ValueId> reverse(OpCall& node, GraphBuilder& b) {
  ValueId x = node.input(0);
  for (const int axis : normalize_axes(node.ints("dimensions"), b.rank(x))) {
    x = reverse_axis(b, x, axis);
  }
  return {x};
}

}  // namespace

std::vector<OpDefinition> slicing_ops() {
  return {
      {&kOnnx, "Concat", concat, {}, "Any type."},
      {&kOnnx, "Pad", pad, {1, 3}, "Any type. The value may be run-time data."},
      {&kOnnx, "Slice", slice, {1, 2, 3, 4}, "Any type. For run-time positions, use Gather."},
      {&kOnnx, "Split", split, {1}, "Any type."},
      {&kOnnx, "Tile", tile, {1}, "Any type."},
      {&kGraphcore, "Reverse", reverse, {}, "Any type."},
      {&kGraphcore, "Subsample", subsample, {}, "Any type."},
  };
}

}  // namespace ipusim::onnx
