#include "graph/window.h"

#include <algorithm>

#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim {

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

}  // namespace ipusim
