#include "graph/conv_shape.h"

#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim {
namespace {

void check_channels(const Shape& x, const Shape& w, int64_t groups) {
  if (groups < 1) fail("the number of groups is {}, and must be at least 1", groups);
  if (x[1] % groups != 0 || x[1] / groups != w[1]) {
    fail("the input {} has {} channels, but the weights {} take {} in each of {} groups",
         to_string(x), x[1], to_string(w), w[1], groups);
  }
  if (w[0] % groups != 0) {
    fail("the weights {} have {} output channels, which do not divide into {} groups", to_string(w),
         w[0], groups);
  }
}

int64_t output_size(int64_t input, int64_t kernel, const prim::ConvParams& params, int axis) {
  const int64_t padded = dilated_size(input, params.input_dilations[axis]) +
                         params.pad_lower[axis] + params.pad_upper[axis];
  const int64_t window = dilated_size(kernel, params.dilations[axis]);
  if (padded >= window) return (padded - window) / params.strides[axis] + 1;
  if (input == 0) return 0;
  fail("along axis {} the kernel spans {} elements, but the padded input has only {}", axis + 2,
       window, padded);
}

}  // namespace

prim::ConvParams plain_conv_params(int field_axes) {
  const std::vector<int64_t> ones(field_axes, 1);
  const std::vector<int64_t> zeros(field_axes, 0);
  return {.strides = ones,
          .dilations = ones,
          .input_dilations = ones,
          .pad_lower = zeros,
          .pad_upper = zeros};
}

Shape conv_output_shape(const Shape& x, const Shape& w, const prim::ConvParams& params) {
  if (x.size() < 2 || x.size() != w.size()) {
    fail("the input {} and the weights {} must have the same number of axes, and at least 2",
         to_string(x), to_string(w));
  }
  const int field_axes = static_cast<int>(x.size()) - 2;
  check_channels(x, w, params.groups);
  check_steps(params.strides, field_axes, "the strides");
  check_steps(params.dilations, field_axes, "the dilations");
  check_steps(params.input_dilations, field_axes, "the input dilations");
  check_padding(params.pad_lower, field_axes);
  check_padding(params.pad_upper, field_axes);

  Shape result{x[0], w[0]};
  for (int axis = 0; axis < field_axes; ++axis) {
    result.push_back(output_size(x[axis + 2], w[axis + 2], params, axis));
  }
  return result;
}

}  // namespace ipusim
