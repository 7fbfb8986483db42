#pragma once

#include <array>
#include <boost/container/small_vector.hpp>
#include <cstdint>

#include "codegen/ops/conv/dimensions.h"
#include "graph/primitives.h"
#include "support/tensor.h"

namespace ipusim {

/// One number for each loop of a convolution. Channels count per group.
using ConvDims = boost::container::small_vector<int64_t, 10>;

/// Evenly spaced positions along one axis of the input.
struct InputSpan {
  int64_t step = 1;
  int64_t length = 1;
};

/// A convolution as a nest of loops.
struct ConvProblem {
  // Outermost first: groups, batch, the output field, output channels; then those that are summed
  // over: input channels and the kernel.
  static constexpr size_t kGroups = 0;
  static constexpr size_t kBatch = 1;
  size_t field(size_t axis) const { return 2 + axis; }
  size_t out_channels() const { return 2 + field_axes(); }
  size_t in_channels() const { return 3 + field_axes(); }
  size_t kernel(size_t axis) const { return 4 + field_axes() + axis; }
  size_t field_axes() const { return params.strides.size(); }

  ConvProblem(const TensorType& x, const TensorType& w, DType result_type, prim::ConvParams conv);

  /// The product of the loops that are summed over, and of the kernel's alone.
  int64_t summed(const ConvDims& dims) const { return product(dims, in_channels()); }
  int64_t taps(const ConvDims& dims) const { return product(dims, kernel(0)); }
  static int64_t product(const ConvDims& dims, size_t first = 0);

  /// The fewest that hold all that a part with these extents reads.
  InputSpan input_span(size_t axis, const ConvDims& extents) const;

  /// The parts that differ only in these loops, first and end, want the same block of an operand.
  std::pair<size_t, size_t> sharing_loops(Side side) const {
    return side == kInputSide ? std::pair(out_channels(), in_channels())
                              : std::pair(kBatch, out_channels());
  }

  /// Whether each element of x is read at its own position, and nowhere else.
  bool is_pointwise() const;

  /// Before dilation and padding, as dimensions.h numbers them.
  Shape operand_shape(Side side) const;

  /// The work, wherever its operands and results lie.
  std::vector<int64_t> work_signature() const;
  /// All that a plan depends on.
  std::vector<int64_t> signature() const;

  prim::ConvParams params;
  DType operands;
  DType partials;
  DType result;
  Shape input_field;  ///< before dilation and padding
  ConvDims sizes;
  std::array<Lie, 2> lies;            ///< by Side
  bool result_layout_matters = true;  ///< to an op that reads it later
};

}  // namespace ipusim
