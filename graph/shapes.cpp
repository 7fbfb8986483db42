#include "graph/shapes.h"

#include <algorithm>

#include "support/error.h"

namespace ipusim {
namespace {

constexpr int64_t kMaxStep = int64_t{1} << 22;

void check_list(const std::vector<int64_t>& values, int axes, int64_t lowest, int64_t highest,
                std::string_view what) {
  if (std::ssize(values) != axes) {
    fail("{} {} must have one entry for each of {} axes", what, to_string(values), axes);
  }
  for (const int64_t value : values) {
    if (value < lowest || value > highest) {
      fail("{} {} must be from {} to {}", what, to_string(values), lowest, highest);
    }
  }
}

}  // namespace

void check_shape(const Shape& shape) {
  if (shape.size() > kMaxTensorRank) {
    fail("a tensor has {} axes, and the limit is {}", shape.size(), kMaxTensorRank);
  }
  int64_t room = kMaxTensorElements;
  for (const int64_t size : shape) {
    if (size < 0) fail("the shape {} has a negative dimension", to_string(shape));
    room /= std::max<int64_t>(size, 1);
  }
  if (room == 0) {
    fail("the shape {} is too large: the limit is {} elements", to_string(shape),
         kMaxTensorElements);
  }
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() < b.size() ? b : a;
  const Shape& shorter = a.size() < b.size() ? a : b;
  const size_t lead = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& size = result[lead + axis];
    if (size == 1) size = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != size) {
      fail("the shapes {} and {} do not broadcast together", to_string(a), to_string(b));
    }
  }
  return result;
}

int normalize_axis(int64_t axis, int rank) {
  if (rank == 0) fail("axis {} does not exist: a scalar has no axes", axis);
  if (axis < -rank || axis >= rank) {
    fail("Axis {} is out of acceptable range [{}, {}]", axis, -rank, rank - 1);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> normalize_axes(const std::vector<int64_t>& axes, int rank) {
  std::vector<int> result;
  result.reserve(axes.size());
  for (const int64_t axis : axes) result.push_back(normalize_axis(axis, rank));
  std::sort(result.begin(), result.end());
  if (std::adjacent_find(result.begin(), result.end()) != result.end()) {
    fail("the axes {} name one axis twice", to_string(axes));
  }
  return result;
}

std::vector<int> other_axes(const std::vector<int>& axes, int rank) {
  std::vector<int> others;
  for (int axis = 0; axis < rank; ++axis) {
    if (std::find(axes.begin(), axes.end(), axis) == axes.end()) others.push_back(axis);
  }
  return others;
}

std::vector<int64_t> pick_axes(const std::vector<int64_t>& values, const std::vector<int>& axes) {
  std::vector<int64_t> picked;
  picked.reserve(axes.size());
  for (const int axis : axes) picked.push_back(values[axis]);
  return picked;
}

Shape reduced_shape(Shape shape, const std::vector<int>& axes, bool keep_axes) {
  if (!keep_axes) return pick_axes(shape, other_axes(axes, static_cast<int>(shape.size())));
  for (const int axis : axes) shape[axis] = 1;
  return shape;
}

std::vector<int> inverse_permutation(const std::vector<int>& permutation) {
  std::vector<int> inverse(permutation.size());
  for (int axis = 0; axis < std::ssize(inverse); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

Shape transposed_shape(const Shape& shape, const std::vector<int>& permutation) {
  if (!std::ranges::is_permutation(permutation, all_axes(static_cast<int>(shape.size())))) {
    fail("{} is not a permutation of the axes of {}",
         to_string(Shape(permutation.begin(), permutation.end())), to_string(shape));
  }
  return pick_axes(shape, permutation);
}

Shape shape_before_broadcast(Shape from, const Shape& to) {
  if (broadcast_shapes(from, to) != to) {
    fail("cannot broadcast {} to {}", to_string(from), to_string(to));
  }
  from.insert(from.begin(), to.size() - from.size(), 1);
  return from;
}

TensorType concatenated_type(const std::vector<TensorType>& parts, int axis) {
  TensorType type = parts.front();
  int64_t length = 0;
  for (const TensorType& part : parts) {
    if (std::ssize(part.shape) > axis) type.shape[axis] = part.shape[axis];
    if (part != type) {
      fail("cannot join {} and {} along axis {}: their types and other axes must be the same",
           to_string(parts.front()), to_string(part), axis);
    }
    length += part.shape[axis];
  }
  type.shape[axis] = length;
  return type;
}

bool slice_fits(int64_t start, int64_t count, int64_t step, int64_t size) {
  if (count == 0) return true;
  if (step == 0 || start < 0 || start >= size) return false;
  return count - 1 <= (step > 0 ? (size - 1 - start) / step : -(start / step));
}

void check_steps(const std::vector<int64_t>& steps, int axes, std::string_view what) {
  check_list(steps, axes, 1, kMaxStep, what);
}

void check_padding(const std::vector<int64_t>& padding, int axes) {
  check_list(padding, axes, -kMaxTensorElements, kMaxTensorElements, "the padding");
}

}  // namespace ipusim
