#include "codegen/layout/views.h"

#include <algorithm>

#include "codegen/layout/overlap.h"
#include "graph/shapes.h"

namespace ipusim::view {
namespace {

/// Keeps coordinates start + i * step of one dimension, as coordinates i.
std::vector<Piece> slice_dimension(const std::vector<Piece>& pieces, int32_t dim, int64_t start,
                                   int64_t step, int64_t count) {
  // A line whose memory offsets are the new coordinates.
  const int64_t first = step > 0 ? 0 : count - 1;
  Line kept{start + first * step};
  if (count > 1) kept.axes.push_back({dim, count, std::abs(step), step > 0 ? 1 : -1});

  std::vector<Piece> result;
  for (const Piece& piece : pieces) {
    for (Overlap& part : intersect(Line::of(piece, dim), kept)) {
      order_by_destination(part);
      Piece& cut = result.emplace_back(piece.variable, piece.offset + part.from, piece.origin);
      cut.origin[dim] = first + part.to;
      for (const Axis& axis : piece.axes) {
        if (axis.dim != dim) cut.axes.push_back(axis);
      }
      for (const CopyLoop& loop : part.loops) {
        cut.axes.push_back({dim, loop.count, loop.to_stride, loop.from_stride});
      }
    }
  }
  return result;
}

/// Zeros at the product of these coordinates, one progression for each dimension.
void add_zeros(const std::vector<Line>& lines, std::vector<Piece>& pieces) {
  Piece zeros;
  for (const Line& line : lines) {
    zeros.origin.push_back(line.origin);
    zeros.axes.insert(zeros.axes.end(), line.axes.begin(), line.axes.end());
  }
  if (std::all_of(zeros.axes.begin(), zeros.axes.end(), [](auto& a) { return a.count > 0; })) {
    pieces.push_back(std::move(zeros));
  }
}

}  // namespace

DistributedTensor transpose(DistributedTensor tensor, const std::vector<int>& permutation) {
  const Shape shape = tensor.shape;
  const std::vector<int> new_dim = inverse_permutation(permutation);
  for (size_t i = 0; i < permutation.size(); ++i) tensor.shape[i] = shape[permutation[i]];
  for (Piece& piece : tensor.pieces) {
    const Index origin = piece.origin;
    for (size_t i = 0; i < permutation.size(); ++i) piece.origin[i] = origin[permutation[i]];
    for (Axis& axis : piece.axes) axis.dim = new_dim[axis.dim];
  }
  return tensor;
}

DistributedTensor slice(const DistributedTensor& tensor, const Shape& shape,
                        const std::vector<int64_t>& starts, const std::vector<int64_t>& steps) {
  if (element_count(shape) == 0) return {tensor.dtype, shape};
  DistributedTensor result{tensor.dtype, shape, tensor.pieces};
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (steps[dim] == 1 && shape[dim] == tensor.shape[dim]) continue;
    result.pieces = slice_dimension(result.pieces, static_cast<int32_t>(dim), starts[dim],
                                    steps[dim], shape[dim]);
  }
  return result;
}

DistributedTensor concat(const std::vector<const DistributedTensor*>& parts, int axis) {
  DistributedTensor result{parts[0]->dtype, parts[0]->shape};
  result.shape[axis] = 0;
  for (const DistributedTensor* part : parts) {
    for (Piece piece : part->pieces) {
      piece.origin[axis] += result.shape[axis];
      result.pieces.push_back(std::move(piece));
    }
    result.shape[axis] += part->shape[axis];
  }
  return result;
}

DistributedTensor pad(DistributedTensor tensor, const Shape& shape,
                      const std::vector<int64_t>& lower, const std::vector<int64_t>& steps) {
  for (Piece& piece : tensor.pieces) {
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      piece.origin[dim] = lower[dim] + piece.origin[dim] * steps[dim];
    }
    for (Axis& axis : piece.axes) axis.step *= steps[axis.dim];
  }
  // The zeros of a dimension span the data in the dimensions before it, and all of those after.
  std::vector<Line> lines;
  for (int32_t dim = 0; dim < static_cast<int32_t>(shape.size()); ++dim) {
    lines.push_back({0, {{dim, shape[dim], 1, 0}}});
  }
  for (int32_t dim = 0; dim < static_cast<int32_t>(shape.size()); ++dim) {
    const int64_t count = tensor.shape[dim];
    const int64_t step = steps[dim];
    const int64_t end = count == 0 ? lower[dim] : lower[dim] + (count - 1) * step + 1;
    for (const Line& gap :
         {Line{0, {{dim, lower[dim], 1, 0}}},
          Line{lower[dim] + 1, {{dim, count - 1, step, 0}, {dim, step - 1, 1, 0}}},
          Line{end, {{dim, shape[dim] - end, 1, 0}}}}) {
      lines[dim] = gap;
      add_zeros(lines, tensor.pieces);
    }
    lines[dim] = {lower[dim], {{dim, count, step, 0}}};
  }
  tensor.shape = shape;
  return tensor;
}

DistributedTensor broadcast(DistributedTensor tensor, const Shape& shape) {
  if (element_count(shape) == 0) return {tensor.dtype, shape};
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] == tensor.shape[dim]) continue;
    for (Piece& piece : tensor.pieces) {
      piece.axes.push_back({static_cast<int32_t>(dim), shape[dim], 1, 0});
    }
  }
  tensor.shape = shape;
  return tensor;
}

}  // namespace ipusim::view
