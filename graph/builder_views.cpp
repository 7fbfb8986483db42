// The builder's views.
#include <algorithm>

#include "graph/builder.h"
#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim {

ValueId GraphBuilder::add_view(Primitive view, std::vector<ValueId> inputs, const Shape& shape) {
  const TensorType result{dtype(inputs.front()), shape};
  return add_node(std::move(view), std::move(inputs), {result}).front();
}

ValueId GraphBuilder::reshape(ValueId x, const Shape& shape) {
  const Shape from = this->shape(x);
  if (shape == from) return x;
  check_shape(shape);
  if (element_count(shape) != element_count(from)) {
    fail("cannot reshape {} ({} elements) to {} ({} elements)", to_string(from),
         element_count(from), to_string(shape), element_count(shape));
  }
  return add_view(prim::Reshape{}, {x}, shape);
}

ValueId GraphBuilder::transpose(ValueId x, const std::vector<int>& permutation) {
  if (permutation == all_axes(rank(x))) return x;
  return add_view(prim::Transpose{permutation}, {x}, transposed_shape(shape(x), permutation));
}

ValueId GraphBuilder::move_axis(ValueId x, int from, int to) {
  std::vector<int> permutation = other_axes({normalize_axis(from, rank(x))}, rank(x));
  permutation.insert(permutation.begin() + normalize_axis(to, rank(x)),
                     normalize_axis(from, rank(x)));
  return transpose(x, permutation);
}

ValueId GraphBuilder::slice(ValueId x, const std::vector<int64_t>& starts, const Shape& shape,
                            std::vector<int64_t> steps) {
  const Shape from = this->shape(x);
  if (steps.empty()) steps.assign(from.size(), 1);
  ensure(starts.size() == from.size() && shape.size() == from.size() && steps.size() == from.size(),
         "a slice describes every axis");
  check_shape(shape);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (!slice_fits(starts[axis], shape[axis], steps[axis], from[axis])) {
      fail("a slice of shape {}, from {} in steps of {}, does not lie within {}", to_string(shape),
           to_string(starts), to_string(steps), to_string(from));
    }
    if (shape[axis] <= 1) steps[axis] = 1;
  }
  if (shape == from && steps == Shape(from.size(), 1)) return x;
  return add_view(prim::Slice{starts, std::move(steps)}, {x}, shape);
}

ValueId GraphBuilder::concat(const std::vector<ValueId>& parts, int axis) {
  ensure(!parts.empty(), "a concatenation has parts");
  axis = normalize_axis(axis, rank(parts.front()));
  const TensorType result = concatenated_type(types(parts), axis);
  std::vector<ValueId> kept = parts;
  std::erase_if(kept, [&](ValueId part) { return shape(part)[axis] == 0; });
  if (kept.size() <= 1) return kept.empty() ? parts.front() : kept.front();
  return add_view(prim::Concat{axis}, std::move(kept), result.shape);
}

ValueId GraphBuilder::pad(ValueId x, const std::vector<int64_t>& lower,
                          const std::vector<int64_t>& upper, std::vector<int64_t> steps) {
  const Shape from = shape(x);
  if (steps.empty()) steps.assign(from.size(), 1);
  check_padding(lower, rank(x));
  check_padding(upper, rank(x));
  check_steps(steps, rank(x), "the spacings");

  // The primitive cuts nothing, so a slice of it does that.
  Shape added = lower;
  Shape cut = lower;
  Shape grown = from;
  Shape result = from;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    const int64_t spaced = dilated_size(from[axis], steps[axis]);
    added[axis] = std::max<int64_t>(lower[axis], 0);
    cut[axis] = added[axis] - lower[axis];
    grown[axis] = added[axis] + spaced + std::max<int64_t>(upper[axis], 0);
    result[axis] = lower[axis] + spaced + upper[axis];
    if (result[axis] < 0) {
      fail("the padding {} and {} cuts more than all of {}", to_string(lower), to_string(upper),
           to_string(from));
    }
  }
  if (is_empty(x)) return full({dtype(x), result}, 0);
  if (grown != from) x = add_view(prim::Pad{added, std::move(steps)}, {x}, grown);
  return slice(x, cut, result);
}

ValueId GraphBuilder::broadcast(ValueId x, const Shape& shape) {
  const Shape from = shape_before_broadcast(this->shape(x), shape);
  x = reshape(x, from);
  return from == shape ? x : add_view(prim::Broadcast{}, {x}, shape);
}

ValueId GraphBuilder::broadcast_along(ValueId vector, int axis, const Shape& shape) {
  const int axes = static_cast<int>(shape.size());
  const std::vector<int> repeated = other_axes({normalize_axis(axis, axes)}, axes);
  return broadcast(reshape(vector, reduced_shape(shape, repeated, true)), shape);
}

}  // namespace ipusim
