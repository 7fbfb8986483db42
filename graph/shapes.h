// Arithmetic on shapes and axes. What a user can get wrong throws Error.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "support/tensor.h"

namespace ipusim {

/// Far more than any chip holds, and little enough that sizes and strides cannot overflow.
constexpr int64_t kMaxTensorElements = int64_t{1} << 40;
constexpr int kMaxTensorRank = 32;

/// Refuses negative dimensions and shapes beyond the limits above.
void check_shape(const Shape& shape);

/// By NumPy's rules.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// A negative axis counts from the end.
int normalize_axis(int64_t axis, int rank);

/// Normalised and ascending. None may be repeated.
std::vector<int> normalize_axes(const std::vector<int64_t>& axes, int rank);

/// The axes below `rank` that are not in `axes`, ascending.
std::vector<int> other_axes(const std::vector<int>& axes, int rank);

inline std::vector<int> all_axes(int rank) { return other_axes({}, rank); }

/// Entry i is values[axes[i]].
std::vector<int64_t> pick_axes(const std::vector<int64_t>& values, const std::vector<int>& axes);

/// `shape` after a reduction: `axes` are dropped, or kept with length 1.
Shape reduced_shape(Shape shape, const std::vector<int>& axes, bool keep_axes);

/// The permutation that undoes this one.
std::vector<int> inverse_permutation(const std::vector<int>& permutation);

/// Refuses what does not name each axis once.
Shape transposed_shape(const Shape& shape, const std::vector<int>& permutation);

/// `from`, with leading axes of length 1 up to the rank of `to`. Refuses what does not broadcast.
Shape shape_before_broadcast(Shape from, const Shape& to);

/// There is at least one part, and `axis` is one of its axes. Refuses parts that do not match.
TensorType concatenated_type(const std::vector<TensorType>& parts, int axis);

/// Whether `count` elements, from `start` and `step` apart, all lie in [0, size).
bool slice_fits(int64_t start, int64_t count, int64_t step, int64_t size);

/// The span of `count` elements that lie `step` apart.
constexpr int64_t dilated_size(int64_t count, int64_t step) {
  return count == 0 ? 0 : (count - 1) * step + 1;
}

/// Refuses strides or dilations that are not positive, or are so large that sizes could overflow.
void check_steps(const std::vector<int64_t>& steps, int axes, std::string_view what);

/// The same for amounts of padding, which may be negative.
void check_padding(const std::vector<int64_t>& padding, int axes);

}  // namespace ipusim
