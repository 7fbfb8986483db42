#pragma once

#include <cstdint>

#include "graph/primitives.h"
#include "support/tensor.h"

namespace ipusim {

/// A convolution over `field_axes` axes, with no strides, dilations or padding.
prim::ConvParams plain_conv_params(int field_axes);

/// [batch, groups * out, field...]. Throws Error if x, w and `params` do not go together.
Shape conv_output_shape(const Shape& x, const Shape& w, const prim::ConvParams& params);

/// The type of the partial sums, which is never narrower than the result's.
inline DType conv_partials_type(const prim::ConvParams& params, DType result) {
  return result == DType::F16 ? params.options.partials_type : DType::F32;
}

}  // namespace ipusim
