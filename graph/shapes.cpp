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

void check_steps(const std::vector<int64_t>& steps, int axes, std::string_view what) {
  check_list(steps, axes, 1, kMaxStep, what);
}

void check_padding(const std::vector<int64_t>& padding, int axes) {
  check_list(padding, axes, -kMaxTensorElements, kMaxTensorElements, "the padding");
}

}  // namespace ipusim
