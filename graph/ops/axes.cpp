#include "graph/ops/axes.h"

#include <algorithm>

#include "graph/shapes.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim::onnx {

std::vector<int64_t> sized_list(OpCall& node, const std::string& name, int64_t length,
                                int64_t fallback) {
  std::vector<int64_t> values = node.ints(name);
  if (values.empty()) values.assign(length, fallback);
  if (std::ssize(values) != length) {
    fail("the attribute '{}' is {}, but the inputs' shapes call for {} entries", name,
         to_string(values), length);
  }
  return values;
}

prim::Window read_window(OpCall& node, const Shape& kernel) {
  const int axes = static_cast<int>(kernel.size());
  const Shape pads = sized_list(node, "pads", int64_t{2} * axes, 0);
  prim::Window window{
      kernel, sized_list(node, "strides", axes, 1), sized_list(node, "dilations", axes, 1),
      Shape(pads.begin(), pads.begin() + axes), Shape(pads.begin() + axes, pads.end())};
  check_steps(window.kernel, axes, "the kernel's sizes");
  check_steps(window.strides, axes, "the strides");
  check_steps(window.dilations, axes, "the dilations");
  check_padding(pads, 2 * axes);
  return window;
}

AutoPad read_auto_pad(OpCall& node, const prim::Window& window) {
  const std::string mode = node.text("auto_pad", "NOTSET");
  if (mode == "NOTSET" || mode.empty()) return AutoPad::NotSet;
  if (mode != "VALID" && mode != "SAME_UPPER" && mode != "SAME_LOWER") {
    fail("auto_pad must be NOTSET, VALID, SAME_UPPER or SAME_LOWER, not '{}'", mode);
  }
  const Shape none(window.kernel.size(), 0);
  if (window.pad_lower != none || window.pad_upper != none) {
    fail("it has both pads and auto_pad {}: remove one", mode);
  }
  if (mode == "VALID") return AutoPad::Valid;
  return mode == "SAME_UPPER" ? AutoPad::SameUpper : AutoPad::SameLower;
}

void apply_auto_pad(OpCall& node, const Shape& x, prim::Window& window) {
  const AutoPad mode = read_auto_pad(node, window);
  if (mode == AutoPad::NotSet || mode == AutoPad::Valid) return;
  const int axes = static_cast<int>(window.kernel.size());
  check_steps(window.strides, axes, "the strides");
  check_steps(window.dilations, axes, "the dilations");
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t last_window = (ceil_div(x[axis + 2], stride) - 1) * stride;
    const int64_t end = last_window + dilated_size(window.kernel[axis], window.dilations[axis]);
    const int64_t padding = std::max<int64_t>(end - x[axis + 2], 0);
    window.pad_lower[axis] = mode == AutoPad::SameUpper ? padding / 2 : padding - padding / 2;
    window.pad_upper[axis] = padding - window.pad_lower[axis];
  }
}

void check_table_size(double entries) {
  constexpr double kLargestTable = 1 << 22;
  if (entries > kLargestTable) {
    fail("one axis needs a table of {:.0f} entries, but the most is {:.0f}", entries,
         kLargestTable);
  }
}

ValueId axis_table(GraphBuilder& b, DType dtype, int rank, int axis, int64_t count,
                   const std::function<double(int64_t)>& entry) {
  check_table_size(static_cast<double>(count));
  Shape shape(rank, 1);
  shape[axis] = count;
  HostTensor table = HostTensor::zeros({DType::F64, shape});
  const std::span<double> entries = table.as<double>();
  for (int64_t i = 0; i < count; ++i) entries[i] = entry(i);
  if (count > 0 && std::ranges::count(entries, entries[0]) == count) {
    return b.full({dtype, Shape(rank, 1)}, entries[0]);
  }
  return b.cast(b.constant(convert(std::move(table), DType::F32, "a table")), dtype);
}

ValueId mean_in_f32(GraphBuilder& b, ValueId x, const std::vector<int>& axes) {
  const ValueId sum = b.reduce(prim::ReduceOp::Sum, b.cast(x, DType::F32), axes, true);
  const int64_t count = element_count(pick_axes(b.shape(x), axes));
  return b.div(sum, b.full_like(sum, static_cast<double>(count)));
}

std::vector<int> axes_from(int first, int rank) { return other_axes(all_axes(first), rank); }

ValueId slice_axis(GraphBuilder& b, ValueId x, int axis, const Span& span) {
  Shape shape = b.shape(x);
  Shape starts(shape.size(), 0);
  Shape steps(shape.size(), 1);
  shape[axis] = span.count;
  starts[axis] = span.start;
  steps[axis] = span.step;
  return b.slice(x, starts, shape, steps);
}

ValueId reverse_axis(GraphBuilder& b, ValueId x, int axis) {
  const int64_t length = b.shape(x)[axis];
  return length < 2 ? x : slice_axis(b, x, axis, {length - 1, length, -1});
}

ValueId repeat_axis(GraphBuilder& b, ValueId x, int axis, int64_t copies, Repeat repeat) {
  if (copies == 1) return x;
  const int added = repeat == Repeat::Whole ? axis : axis + 1;
  Shape result = b.shape(x);
  Shape apart = result;
  apart.insert(apart.begin() + added, 1);
  x = b.reshape(x, apart);
  apart[added] = copies;
  x = b.broadcast(x, apart);
  result[axis] *= copies;
  return b.reshape(x, result);
}

}  // namespace ipusim::onnx
