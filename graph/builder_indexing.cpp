// Gathers and scatters in the usual styles, brought into the primitives' one form.
#include "graph/builder.h"
#include "graph/fold/fold.h"
#include "graph/indices.h"
#include "graph/scalars.h"
#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim {
namespace {

using prim::NegativeIndices;

/// Refuses indices that cannot be right, and returns their places if they are constant.
std::optional<std::vector<int64_t>> check_indices(const Graph& graph, ValueId indices,
                                                  int64_t length, NegativeIndices negative) {
  const TensorType& type = graph.type(indices);
  if (is_float(type.dtype) || type.dtype == DType::Bool) {
    fail("indices must be integers, not {}", to_string(type));
  }
  if (length > INT32_MAX) fail("the indices of {} elements do not fit in i32", length);
  if (length == 0 && element_count(type.shape) > 0) {
    fail("every index is out of range, because the axis is empty");
  }
  while (graph.producer(indices).is<prim::Reshape>()) indices = graph.producer(indices).inputs[0];
  if (const auto* constant = std::get_if<prim::Constant>(&graph.producer(indices).primitive)) {
    return resolve_indices(*constant->value, length, negative);
  }
  if (const auto known = evaluate(graph, indices)) return resolve_indices(*known, length, negative);
  return {};
}

/// Tiles cannot tell a huge unsigned index from a negative one.
NegativeIndices for_type(NegativeIndices negative, DType dtype) {
  return integer_range(dtype).lowest < 0 ? negative : NegativeIndices::Refuse;
}

std::optional<int64_t> even_spacing(const std::vector<int64_t>& places) {
  if (places.empty()) return {};
  const int64_t step = places.size() > 1 ? places[1] - places[0] : 0;
  for (size_t i = 1; i < places.size(); ++i) {
    if (places[i] - places[i - 1] != step) return {};
  }
  return step;
}

Shape with_length(Shape shape, int axis, int64_t length) {
  shape[axis] = length;
  return shape;
}

/// `shape` with `axis` replaced by all the axes of `inserted`.
Shape with_axes(Shape shape, int axis, const Shape& inserted) {
  shape.insert(shape.erase(shape.begin() + axis), inserted.begin(), inserted.end());
  return shape;
}

/// [1, the length of `axis`, the rest]
ValueId as_table(GraphBuilder& b, ValueId x, int axis) {
  const int64_t rest = element_count(with_length(b.shape(x), axis, 1));
  return b.reshape(b.move_axis(x, axis, 0), {1, b.shape(x)[axis], rest});
}

ValueId from_table(GraphBuilder& b, ValueId table, int axis, Shape shape) {
  shape.erase(shape.begin() + axis);
  shape.insert(shape.begin(), b.shape(table)[1]);
  return b.move_axis(b.reshape(table, shape), 0, axis);
}

/// [the rest, the length of `axis`, 1]
ValueId as_lines(GraphBuilder& b, ValueId x, int axis) {
  const int64_t rest = element_count(with_length(b.shape(x), axis, 1));
  return b.reshape(b.move_axis(x, axis, -1), {rest, b.shape(x)[axis], 1});
}

ValueId as_index_lines(GraphBuilder& b, ValueId indices, int axis) {
  const ValueId lines = as_lines(b, indices, axis);
  return b.reshape(lines, {b.shape(lines)[0], b.shape(lines)[1]});
}

ValueId from_lines(GraphBuilder& b, ValueId lines, int axis, Shape shape) {
  shape.erase(shape.begin() + axis);
  shape.push_back(b.shape(lines)[1]);
  return b.move_axis(b.reshape(lines, shape), -1, axis);
}

/// The part of `x` that element-wise indices reach: all of `axis`, and the start of the others.
ValueId reached_part(GraphBuilder& b, ValueId x, ValueId indices, int axis) {
  const Shape whole = b.shape(x);
  const Shape wanted = b.shape(indices);
  bool fits = wanted.size() == whole.size();
  for (const int other : other_axes({axis}, b.rank(x)))
    fits = fits && wanted[other] <= whole[other];
  if (!fits) {
    fail("the indices {} must have the rank of the data {}, and be no longer except on axis {}",
         to_string(wanted), to_string(whole), axis);
  }
  return b.slice(x, Shape(whole.size(), 0), with_length(wanted, axis, whole[axis]));
}

/// `x`, with `corner` in place of its first elements.
ValueId with_corner(GraphBuilder& b, ValueId x, ValueId corner) {
  for (int axis = 0; axis < b.rank(x); ++axis) {
    const int64_t covered = b.shape(corner)[axis];
    const int64_t left = b.shape(x)[axis] - covered;
    if (left == 0) continue;
    const ValueId rest = b.slice(x, with_length(Shape(b.rank(x), 0), axis, covered),
                                 with_length(b.shape(corner), axis, left));
    corner = b.concat({corner, rest}, axis);
  }
  return corner;
}

void require_updates(const TensorType& updates, const TensorType& expected) {
  if (updates == expected) return;
  fail("the updates are {}, but the data and indices need {}", to_string(updates),
       to_string(expected));
}

TensorType gathered_type(const TensorType& data, const Shape& indices) {
  ensure(data.shape.size() == 3 && indices.size() == 2 && indices[0] == data.shape[0],
         "data is [outer, n, inner] and indices are [outer, m]");
  return {data.dtype, with_length(data.shape, 1, indices[1])};
}

}  // namespace

ValueId GraphBuilder::gather(ValueId data, ValueId indices, prim::Gather params) {
  const TensorType result = gathered_type(type(data), shape(indices));
  check_indices(graph_, indices, shape(data)[1], params.negative);
  params.negative = for_type(params.negative, dtype(indices));
  return add_node(params, {data, indices}, {result}).front();
}

ValueId GraphBuilder::scatter(ValueId data, ValueId indices, ValueId updates,
                              prim::Scatter params) {
  require_updates(type(updates), gathered_type(type(data), shape(indices)));
  check_indices(graph_, indices, shape(data)[1], params.negative);
  if (is_empty(updates)) return data;
  params.negative = for_type(params.negative, dtype(indices));
  // Bools are 0 or 1, and their sum is their `or`.
  if (dtype(data) == DType::Bool && params.op == prim::ScatterOp::Add) {
    params.op = prim::ScatterOp::Max;
  }
  return add_node(params, {data, indices, updates}, {type(data)}).front();
}

ValueId GraphBuilder::index_select(ValueId x, int axis, ValueId indices, prim::Gather params) {
  axis = normalize_axis(axis, rank(x));
  const Shape from = shape(x);
  const Shape result = with_axes(from, axis, shape(indices));
  const int64_t count = element_count(shape(indices));
  const auto places = check_indices(graph_, indices, from[axis], params.negative);
  if (const auto step = places ? even_spacing(*places) : std::nullopt) {
    const ValueId chosen = slice(x, with_length(Shape(from.size(), 0), axis, places->front()),
                                 with_length(from, axis, *step == 0 ? 1 : count),
                                 with_length(Shape(from.size(), 1), axis, *step == 0 ? 1 : *step));
    return reshape(broadcast(chosen, with_length(from, axis, count)), result);
  }
  const ValueId table = as_table(*this, x, axis);
  const ValueId rows = gather(table, reshape(indices, {1, count}), params);
  return reshape(from_table(*this, rows, axis, from), result);
}

ValueId GraphBuilder::index_update(ValueId x, int axis, ValueId indices, ValueId updates,
                                   prim::Scatter params) {
  axis = normalize_axis(axis, rank(x));
  require_updates(type(updates), {dtype(x), with_axes(shape(x), axis, shape(indices))});
  const int64_t count = element_count(shape(indices));
  const ValueId rows = as_table(*this, reshape(updates, with_length(shape(x), axis, count)), axis);
  const ValueId table = as_table(*this, x, axis);
  const ValueId updated = scatter(table, reshape(indices, {1, count}), rows, params);
  return from_table(*this, updated, axis, shape(x));
}

ValueId GraphBuilder::take_along_axis(ValueId x, int axis, ValueId indices, prim::Gather params) {
  axis = normalize_axis(axis, rank(x));
  const ValueId lines = as_lines(*this, reached_part(*this, x, indices, axis), axis);
  check_indices(graph_, indices, shape(x)[axis], params.negative);
  const ValueId taken = gather(lines, as_index_lines(*this, indices, axis), params);
  return from_lines(*this, taken, axis, shape(indices));
}

ValueId GraphBuilder::put_along_axis(ValueId x, int axis, ValueId indices, ValueId updates,
                                     prim::Scatter params) {
  axis = normalize_axis(axis, rank(x));
  require_updates(type(updates), {dtype(x), shape(indices)});
  const ValueId lines = as_lines(*this, reached_part(*this, x, indices, axis), axis);
  check_indices(graph_, indices, shape(x)[axis], params.negative);
  if (is_empty(updates)) return x;
  const ValueId places = as_index_lines(*this, indices, axis);
  const ValueId updated = scatter(lines, places, as_lines(*this, updates, axis), params);
  return with_corner(*this, x, from_lines(*this, updated, axis, shape(indices)));
}

ValueId GraphBuilder::iota(const Shape& shape, int axis) {
  const int64_t length = shape[normalize_axis(axis, static_cast<int>(shape.size()))];
  if (length > INT32_MAX) fail("the positions of {} elements do not fit in i32", length);
  return broadcast_along(add_node(prim::Iota{}, {}, {{DType::I32, {length}}}).front(), axis, shape);
}

}  // namespace ipusim
