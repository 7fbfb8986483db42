#include "graph/window.h"

#include <algorithm>

#include "graph/builder.h"
#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim {

prim::Window plain_window(const Shape& kernel) {
  const Shape ones(kernel.size(), 1);
  const Shape zeros(kernel.size(), 0);
  return {kernel, ones, ones, zeros, zeros};
}

Shape windowed_shape(const Shape& x, const prim::Window& window) {
  const int axes = static_cast<int>(x.size()) - 2;
  if (axes < 1 || axes > kMaxWindowAxes) {
    fail("the input {} must have 3 to {} axes", to_string(x), kMaxWindowAxes + 2);
  }
  check_steps(window.kernel, axes, "the kernel's sizes");
  check_shape(window.kernel);
  check_steps(window.strides, axes, "the strides");
  check_steps(window.dilations, axes, "the dilations");
  for (const Shape& padding : {window.pad_lower, window.pad_upper}) {
    check_padding(padding, axes);
    if (std::ranges::min(padding) < 0) fail("the padding {} is negative", to_string(padding));
  }
  Shape result = x;
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t padded = window.pad_lower[axis] + x[axis + 2] + window.pad_upper[axis];
    const int64_t span = dilated_size(window.kernel[axis], window.dilations[axis]);
    if (padded < span) {
      fail("along axis {} the kernel spans {} elements, but the padded input has only {}", axis + 2,
           span, padded);
    }
    result[axis + 2] = (padded - span) / window.strides[axis] + 1;
  }
  return result;
}

ValueId GraphBuilder::window_reduce(prim::WindowOp op, ValueId x, const prim::Window& window) {
  constexpr int64_t kHalfCountsTo = 2048;
  if (!is_float(dtype(x))) fail("it needs floats, not {}", to_string(dtype(x)));
  const Shape result = windowed_shape(shape(x), window);
  if (is_empty(x) && element_count(result) != 0) fail("its windows hold nothing but padding");
  if (op == prim::WindowOp::ArgMax && element_count(window.kernel) > kHalfCountsTo) {
    x = cast(x, DType::F32);
  }
  const TensorType type{op == prim::WindowOp::Sum ? DType::F32 : dtype(x), result};
  return add_node(prim::WindowReduce{op, window}, {x}, {type}).front();
}

ValueId GraphBuilder::window_spread(ValueId y, std::optional<ValueId> taps,
                                    const prim::Window& window, const Shape& shape) {
  ensure(windowed_shape(shape, window) == this->shape(y), "each window spreads one element");
  std::vector<ValueId> operands{y};
  if (taps) operands = {cast(y, dtype(*taps)), *taps};
  const TensorType type{dtype(operands.front()), shape};
  return cast(add_node(prim::WindowSpread{window}, operands, {type}).front(), dtype(y));
}

}  // namespace ipusim
