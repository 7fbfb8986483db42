#include "codegen/poplar/tensor.h"

#include <algorithm>

#include "codegen/layout/views.h"
#include "codegen/poplar/graph_state.h"
#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim::poplar {
namespace {

/// `name` and `arguments` must tell apart all rules that differ.
Tensor add_view(const std::vector<Tensor>& operands, const Shape& shape, std::string_view name,
                const std::vector<int64_t>& arguments, View::Rule rule) {
  const std::shared_ptr<GraphState>& graph = operands[0].handle().graph;
  graph->check_size({operands[0].dtype(), shape}, fmt::format("the {}", name));
  View view{{operands[0].dtype(), shape}, {}, std::move(rule)};
  View::Operands numbers;
  for (const Tensor& operand : operands) {
    view.operands.push_back(graph->own(operand.handle(), "a part of the concatenation"));
    numbers.push_back(&graph->views[view.operands.back()].numbers);
  }
  const auto [known, is_new] = graph->known_views.try_emplace(
      {name, arguments, view.operands}, static_cast<int32_t>(graph->views.size()));
  if (is_new) {
    if (element_count(shape) == 0) {
      view.rule = [type = view.type](const View::Operands&) {
        return DistributedTensor{type.dtype, type.shape};
      };
    }
    view.numbers = view.rule(numbers);
    graph->views.push_back(std::move(view));
  }
  return Tensor({graph, known->second});
}

/// Each tile takes a slice of a tensor that has a piece on each, so most pieces are passed over.
DistributedTensor pieces_between(const DistributedTensor& tensor, int axis, int64_t one_end,
                                 int64_t other_end) {
  const auto [low, high] = std::minmax(one_end, other_end);
  DistributedTensor near{tensor.dtype, tensor.shape};
  for (const Piece& piece : tensor.pieces) {
    if (piece.origin[axis] <= high && piece.last()[axis] >= low) near.pieces.push_back(piece);
  }
  return near;
}

}  // namespace

const TensorType& Tensor::type() const {
  if (!handle_.graph) fail("the tensor belongs to no graph");
  return handle_.graph->views[handle_.index].type;
}

Tensor Tensor::slice(int64_t begin, int64_t end, int axis) const {
  if (begin < 0 || begin > end || end > shape()[normalize_axis(axis, rank())]) {
    fail("the slice {}:{} does not lie within axis {} of {}", begin, end, axis, to_string(type()));
  }
  return strided(begin, end - begin, 1, axis);
}

Tensor Tensor::strided(int64_t first, int64_t count, int64_t step, int axis) const {
  axis = normalize_axis(axis, rank());
  const int64_t length = shape()[axis];
  if (step == 0) fail("a slice cannot have a step of 0; use broadcast");
  if (count < 0 || !slice_fits(first, count, step, length)) {
    fail("{} entries from {} on, {} apart, do not lie within axis {} of {}", count, first, step,
         axis, to_string(type()));
  }
  if (count <= 1) step = 1;
  if (count == 0) first = 0;
  if (count == length && step == 1) return *this;
  Shape sizes = shape();
  Shape starts(rank(), 0);
  Shape steps(rank(), 1);
  sizes[axis] = count;
  starts[axis] = first;
  steps[axis] = step;
  return add_view({*this}, sizes, "slice", {axis, first, count, step}, [=](const auto& whole) {
    return view::slice(pieces_between(*whole[0], axis, first, first + (count - 1) * step), sizes,
                       starts, steps);
  });
}

Tensor Tensor::at(int64_t index, int axis) const {
  axis = normalize_axis(axis, rank());
  if (index < 0 || index >= shape()[axis]) {
    fail("the index {} is outside axis {} of {}", index, axis, to_string(type()));
  }
  return slice(index, index + 1, axis).reshape(reduced_shape(shape(), {axis}, false));
}

Tensor Tensor::reshape(Shape shape) const {
  const Shape given = shape;
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    check_shape(shape);
    if (const int64_t others = element_count(shape); others > 0) *open = size() / others;
  }
  check_shape(shape);
  if (element_count(shape) != size()) {
    fail("{} cannot be reshaped to {}: it has {} elements", to_string(type()), to_string(given),
         size());
  }
  if (shape == this->shape()) return *this;
  return add_view({*this}, shape, "reshape", shape,
                  [=](const auto& whole) { return view::reshape(*whole[0], shape); });
}

Tensor Tensor::transpose(const std::vector<int>& permutation) const {
  std::vector<int> axes;
  axes.reserve(permutation.size());
  for (const int axis : permutation) axes.push_back(normalize_axis(axis, rank()));
  return add_view({*this}, transposed_shape(shape(), axes), "transpose", {axes.begin(), axes.end()},
                  [=](const auto& whole) { return view::transpose(*whole[0], axes); });
}

Tensor Tensor::broadcast(const Shape& shape) const {
  check_shape(shape);
  const Shape same_rank = shape_before_broadcast(this->shape(), shape);
  return add_view({reshape(same_rank)}, shape, "broadcast", shape,
                  [=](const auto& whole) { return view::broadcast(*whole[0], shape); });
}

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail("a concatenation needs at least one tensor");
  axis = normalize_axis(axis, parts[0].rank());
  std::vector<TensorType> types;
  types.reserve(parts.size());
  for (const Tensor& part : parts) types.push_back(part.type());
  return add_view(parts, concatenated_type(types, axis).shape, "concatenation", {axis},
                  [=](const auto& operands) { return view::concat(operands, axis); });
}

}  // namespace ipusim::poplar
