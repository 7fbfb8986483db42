#include "codegen/ops/conv/problem.h"

#include <algorithm>
#include <numeric>

#include "graph/conv_shape.h"

namespace ipusim {

ConvProblem::ConvProblem(const TensorType& x, const TensorType& w, DType result_type,
                         prim::ConvParams conv)
    : params(std::move(conv)),
      operands(x.dtype),
      partials(conv_partials_type(params, result_type)),
      result(result_type),
      input_field(x.shape.begin() + 2, x.shape.end()) {
  const Shape output = conv_output_shape(x.shape, w.shape, params);
  sizes = {params.groups, output[0]};
  sizes.insert(sizes.end(), output.begin() + 2, output.end());
  sizes.push_back(output[1] / params.groups);
  sizes.insert(sizes.end(), w.shape.begin() + 1, w.shape.end());
}

InputSpan ConvProblem::input_span(size_t axis, const ConvDims& extents) const {
  const int64_t count = extents[field(axis)];
  const int64_t taps = extents[kernel(axis)];
  const int64_t stride = params.strides[axis];
  const int64_t dilation = params.dilations[axis];
  const int64_t step = count == 1                 ? dilation
                       : taps == 1 || stride == 1 ? stride
                                                  : std::gcd(stride, dilation);
  return {step, ((count - 1) * stride + (taps - 1) * dilation) / step + 1};
}

bool ConvProblem::is_pointwise() const {
  const auto all_are = [](const std::vector<int64_t>& numbers, int64_t value) {
    return std::ranges::count(numbers, value) == std::ssize(numbers);
  };
  return taps(sizes) == 1 && all_are(params.strides, 1) && all_are(params.input_dilations, 1) &&
         all_are(params.pad_lower, 0) && all_are(params.pad_upper, 0);
}

Shape ConvProblem::operand_shape(Side side) const {
  if (side == kWeightSide) {
    Shape shape{sizes[kGroups]};
    shape.insert(shape.end(), sizes.data() + out_channels(), sizes.data() + sizes.size());
    return shape;
  }
  Shape shape{sizes[kBatch], sizes[kGroups], sizes[in_channels()]};
  shape.insert(shape.end(), input_field.begin(), input_field.end());
  return shape;
}

std::vector<int64_t> ConvProblem::work_signature() const {
  const ConvOptions& options = params.options;
  std::vector<int64_t> numbers{static_cast<int64_t>(operands), static_cast<int64_t>(partials),
                               static_cast<int64_t>(options.pass), options.enable_conv_dithering,
                               options.use_128_bit_conv_unit_load};
  numbers.insert(numbers.end(), sizes.begin(), sizes.end());
  numbers.insert(numbers.end(), params.strides.begin(), params.strides.end());
  numbers.insert(numbers.end(), params.dilations.begin(), params.dilations.end());
  numbers.insert(numbers.end(), params.input_dilations.begin(), params.input_dilations.end());
  numbers.insert(numbers.end(), {static_cast<int64_t>(result), params.has_bias, is_pointwise()});
  return numbers;
}

std::vector<int64_t> ConvProblem::signature() const {
  std::vector<int64_t> numbers = work_signature();
  numbers.push_back(static_cast<int64_t>(result_layout_matters));
  for (const Lie& lie : lies) {
    numbers.insert(numbers.end(),
                   {lie.is_free, lie.elements, lie.tile_elements, std::ssize(lie.axes)});
    for (const Axis& axis : lie.axes)
      numbers.insert(numbers.end(), {axis.dim, axis.count, axis.step});
  }
  return numbers;
}

int64_t ConvProblem::product(const ConvDims& dims, size_t first) {
  int64_t result = 1;
  for (size_t i = first; i < dims.size(); ++i) result *= dims[i];
  return result;
}

}  // namespace ipusim
