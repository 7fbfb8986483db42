#include <algorithm>
#include <limits>

#include "graph/ops/axes.h"
#include "graph/ops/operands.h"
#include "graph/ops/registry.h"
#include "graph/shapes.h"
#include "graph/window.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

using prim::WindowOp;

struct Pooling {
  prim::Window window;
  Shape declared_upper;  ///< the padding, without what ceil_mode adds to it
  Shape input;
  Shape output;

  int axes() const { return static_cast<int>(window.kernel.size()); }

  /// Where the window at `position` starts in the input.
  int64_t start(int axis, int64_t position) const {
    return position * window.strides[axis] - window.pad_lower[axis];
  }
  /// How many of that window's taps lie before `limit`.
  int64_t taps_before(int axis, int64_t position, int64_t limit) const {
    const int64_t distance = std::max<int64_t>(limit - start(axis, position), 0);
    return std::min(ceil_div(distance, window.dilations[axis]), window.kernel[axis]);
  }
};

/// The padding that completes one more window, unless that would start beyond the input.
int64_t ceil_padding(const prim::Window& window, int axis, int64_t size) {
  const int64_t stride = window.strides[axis];
  const int64_t end = window.pad_lower[axis] + size;
  const int64_t room =
      end + window.pad_upper[axis] - dilated_size(window.kernel[axis], window.dilations[axis]);
  const int64_t extra = (stride - room % stride) % stride;
  return room + extra < end ? extra : 0;
}

Pooling read_pooling(OpCall& node, const Shape& x) {
  const Shape kernel = node.ints("kernel_shape");
  if (kernel.empty() || kernel.size() + 2 != x.size()) {
    fail("kernel_shape is {}, but it needs an entry for each axis of {} after the first two",
         to_string(kernel), to_string(x));
  }
  Pooling pooling{.window = read_window(node, kernel), .input = x};
  prim::Window& window = pooling.window;
  apply_auto_pad(node, x, window);
  pooling.declared_upper = window.pad_upper;
  const bool rounds_up = node.flag("ceil_mode", false);
  for (int axis = 0; axis < pooling.axes(); ++axis) {
    const int64_t span = dilated_size(kernel[axis], window.dilations[axis]);
    if (std::max(window.pad_lower[axis], window.pad_upper[axis]) >= span) {
      fail("along axis {} the pads {} and {} must be smaller than the kernel, which spans {}",
           axis + 2, window.pad_lower[axis], window.pad_upper[axis], span);
    }
    if (rounds_up) window.pad_upper[axis] += ceil_padding(window, axis, x[axis + 2]);
  }
  pooling.output = windowed_shape(x, window);
  return pooling;
}

/// Where each maximum is in the flattened input.
ValueId flat_indices(GraphBuilder& b, ValueId x, const Pooling& pooling, bool column_major) {
  const Shape& input = pooling.input;
  if (element_count(input) > std::numeric_limits<int32_t>::max()) {
    fail("the indices of {} elements do not fit in i32", element_count(input));
  }
  const auto number = [&](int64_t value) {
    return b.full({DType::I32, {}}, static_cast<double>(value));
  };
  const auto table = [&](int dim, const std::function<int64_t(int64_t)>& entry) {
    return axis_table(b, DType::I32, b.rank(x), dim, pooling.output[dim],
                      [&](int64_t i) { return static_cast<double>(entry(i)); });
  };
  Shape pitches = row_major_strides(input);
  for (size_t dim = 2; column_major && dim < input.size(); ++dim) {
    pitches[dim] = dim == 2 ? 1 : pitches[dim - 1] * input[dim - 1];
  }
  ValueId index = b.add(b.mul(table(0, std::identity()), number(pitches[0])),
                        b.mul(table(1, std::identity()), number(pitches[1])));
  ValueId taps = b.cast(b.window_reduce(WindowOp::ArgMax, x, pooling.window), DType::I32);
  for (int axis = pooling.axes() - 1; axis >= 0; --axis) {
    const ValueId size = number(pooling.window.kernel[axis]);
    const ValueId outer = axis == 0 ? number(0) : b.div(taps, size);
    // Where all is -infinity, the first tap may be padding.
    const ValueId first_real =
        table(axis + 2, [&](int64_t i) { return pooling.taps_before(axis, i, 0); });
    const ValueId tap = b.max(b.sub(taps, b.mul(outer, size)), first_real);
    const ValueId start = table(axis + 2, [&](int64_t i) { return pooling.start(axis, i); });
    const ValueId position = b.add(start, b.mul(tap, number(pooling.window.dilations[axis])));
    index = b.add(index, b.mul(position, number(pitches[axis + 2])));
    taps = outer;
  }
  return b.cast(index, DType::I64);
}

std::vector<ValueId> max_pool(OpCall& node, GraphBuilder& b) {
  const DType dtype = b.dtype(node.input(0));
  const bool is_byte = dtype == DType::I8 || dtype == DType::U8;
  const ValueId x = is_byte ? b.cast(node.input(0), DType::F16) : node.input(0);
  const Pooling pooling = read_pooling(node, b.shape(x));
  const bool column_major = node.flag("storage_order", false);
  const ValueId y = b.cast(b.window_reduce(WindowOp::Max, x, pooling.window), dtype);
  if (node.output_count() < 2) return {y};
  return {y, flat_indices(b, x, pooling, column_major)};
}

std::vector<ValueId> average_pool(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  const Pooling pooling = read_pooling(node, b.shape(x));
  const bool counts_padding = node.flag("count_include_pad", false);
  const ValueId sums = b.window_reduce(WindowOp::Sum, x, pooling.window);
  ValueId counts = b.full({DType::F32, {}}, 1);
  for (int axis = 0; axis < pooling.axes(); ++axis) {
    const int64_t first = counts_padding ? -pooling.window.pad_lower[axis] : 0;
    const int64_t end =
        pooling.input[axis + 2] + (counts_padding ? pooling.declared_upper[axis] : 0);
    const auto count = [&](int64_t i) {
      return static_cast<double>(pooling.taps_before(axis, i, end) -
                                 pooling.taps_before(axis, i, first));
    };
    counts = b.mul(counts,
                   axis_table(b, DType::F32, b.rank(x), axis + 2, pooling.output[axis + 2], count));
  }
  return {b.cast(b.div(sums, counts), b.dtype(x))};
}

std::vector<ValueId> global_average_pool(OpCall& node, GraphBuilder& b) {
  const ValueId x = floats_of_rank(node, b, 2);
  return {b.cast(mean_in_f32(b, x, axes_from(2, b.rank(x))), b.dtype(x))};
}

std::vector<ValueId> global_max_pool(OpCall& node, GraphBuilder& b) {
  const ValueId x = floats_of_rank(node, b, 2);
  return {b.reduce(prim::ReduceOp::Max, x, axes_from(2, b.rank(x)), true)};
}

}  // namespace

std::vector<OpDefinition> pooling_ops() {
  return {
      {&kOnnx, "AveragePool", average_pool, {}, "Floats. It has 1 to 3 field axes."},
      {&kOnnx, "GlobalAveragePool", global_average_pool, {}, "Floats."},
      {&kOnnx, "GlobalMaxPool", global_max_pool, {}, "Floats."},
      {&kOnnx, "MaxPool", max_pool, {}, "Floats. Also i8 and u8. It has 1 to 3 field axes."},
  };
}

}  // namespace ipusim::onnx
