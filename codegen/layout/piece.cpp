#include "codegen/layout/piece.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "support/arithmetic.h"

namespace ipusim {
namespace {

void order_by_stride(Axes& axes) {
  std::stable_sort(axes.begin(), axes.end(), [](const Axis& a, const Axis& b) {
    return std::abs(a.stride) > std::abs(b.stride);
  });
}

/// Trips `begin` to `end` of one axis.
Piece trips(Piece piece, size_t index, int64_t begin, int64_t end) {
  Axis& axis = piece.axes[index];
  piece.origin[axis.dim] += begin * axis.step;
  piece.offset += begin * axis.stride;
  axis.count = end - begin;
  return piece;
}

void split_from(const Piece& piece, size_t index, int64_t parts, std::vector<Piece>& result) {
  if (parts <= 1 || index == piece.axes.size()) {
    result.push_back(piece);
    return;
  }
  const int64_t count = piece.axes[index].count;
  const int64_t cuts = std::min(count, parts);
  for (int64_t i = 0; i < cuts; ++i) {
    split_from(trips(piece, index, i * count / cuts, (i + 1) * count / cuts), index + 1,
               parts / cuts, result);
  }
}

/// Elements `begin` to `end` of the sub-tensor from `dim` on that `row` starts at.
void add_range(const Shape& shape, const std::vector<int64_t>& strides, Piece row, size_t dim,
               int64_t begin, int64_t end, std::vector<Piece>& result) {
  if (begin >= end) return;
  if (dim == shape.size()) {
    result.push_back(std::move(row));
    return;
  }
  const int64_t stride = strides[dim];
  const auto at = [&](int64_t index) {
    Piece piece = row;
    piece.origin[dim] = index;
    piece.offset += index * stride;
    return piece;
  };
  const auto add_partial = [&](int64_t index, int64_t from, int64_t to) {
    add_range(shape, strides, at(index), dim + 1, from - index * stride, to - index * stride,
              result);
  };
  const int64_t first_whole = ceil_div(begin, stride);
  const int64_t end_whole = end / stride;
  if (first_whole > end_whole) {
    add_partial(end_whole, begin, end);
    return;
  }
  add_partial(first_whole - 1, begin, first_whole * stride);
  if (first_whole < end_whole) {
    Piece whole = at(first_whole);
    for (size_t d = dim; d < shape.size(); ++d) {
      const int64_t count = d == dim ? end_whole - first_whole : shape[d];
      if (count > 1) whole.axes.push_back({static_cast<int32_t>(d), count, 1, strides[d]});
    }
    result.push_back(std::move(whole));
  }
  add_partial(end_whole, end_whole * stride, end);
}

}  // namespace

int64_t Piece::elements() const {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.count;
  return count;
}

Index Piece::last() const {
  Index result = origin;
  for (const Axis& axis : axes) result[axis.dim] += (axis.count - 1) * axis.step;
  return result;
}

int64_t Piece::end_offset() const {
  int64_t end = offset + 1;
  for (const Axis& axis : axes) end += (axis.count - 1) * std::max<int64_t>(axis.stride, 0);
  return end;
}

Piece box(const Index& origin, const Index& extents) {
  Piece piece{.origin = origin};
  for (size_t dim = 0; dim < extents.size(); ++dim) {
    if (extents[dim] != 1) piece.axes.push_back({static_cast<int32_t>(dim), extents[dim]});
  }
  assign_strides(piece);
  return piece;
}

void assign_strides(Piece& piece, int64_t offset) {
  piece.offset = offset;
  int64_t stride = 1;
  for (size_t i = piece.axes.size(); i-- > 0;) {
    piece.axes[i].stride = stride;
    stride *= piece.axes[i].count;
  }
}

Piece densified(Piece piece, int64_t offset) {
  order_by_stride(piece.axes);
  assign_strides(piece, offset);
  return piece;
}

std::vector<Piece> split(const Piece& piece, int64_t parts) {
  Piece ordered = piece;
  order_by_stride(ordered.axes);
  std::vector<Piece> result;
  split_from(ordered, 0, parts, result);
  return result;
}

std::vector<Piece> flat_range(const Shape& shape, int64_t begin, int64_t end) {
  std::vector<Piece> result;
  const Piece whole{.offset = -begin, .origin = Index(shape.size(), 0)};
  add_range(shape, row_major_strides(shape), whole, 0, begin, end, result);
  return result;
}

int64_t Block::end_offset() const {
  int64_t end = 0;
  for (const Piece& piece : pieces) end = std::max(end, piece.end_offset());
  return end;
}

std::vector<Address> allocate(Program& program, DType dtype, const Layout& layout, int32_t label) {
  std::vector<Address> addresses;
  addresses.reserve(layout.size());
  for (const Block& block : layout) {
    const int64_t bytes = (block.end_offset() + block.slack) * device_size_of(dtype);
    addresses.push_back(program.add_variable(block.tile, bytes, label));
  }
  return addresses;
}

DistributedTensor assemble(const TensorType& type, const Layout& layout,
                           const std::vector<Address>& addresses) {
  DistributedTensor tensor{type.dtype, type.shape};
  for (size_t i = 0; i < layout.size(); ++i) {
    for (Piece piece : layout[i].pieces) {
      piece.variable = addresses[i].variable;
      piece.offset += addresses[i].offset / device_size_of(type.dtype);
      tensor.pieces.push_back(std::move(piece));
    }
  }
  return tensor;
}

Layout layout_like(const Program& program, const DistributedTensor& tensor) {
  const auto tile_of = [&](const Piece* piece) { return program.variables[piece->variable].tile; };
  std::vector<const Piece*> pieces;
  for (const Piece& piece : tensor.pieces) pieces.push_back(&piece);
  std::ranges::stable_sort(pieces, {}, [&](const Piece* piece) {
    return std::tuple(tile_of(piece), piece->variable, piece->offset);
  });
  Layout layout;
  for (const Piece* piece : pieces) {
    if (layout.empty() || layout.back().tile != tile_of(piece)) layout.push_back({tile_of(piece)});
    std::vector<Piece>& block = layout.back().pieces;
    block.push_back(densified(*piece, block.empty() ? 0 : block.back().end_offset()));
  }
  return layout;
}

bool is_stored(const DistributedTensor& tensor) {
  const auto repeats = [](const Axis& axis) { return axis.stride == 0 && axis.count > 1; };
  return std::ranges::none_of(tensor.pieces, [&](const Piece& piece) {
    return piece.variable == kNoVariable || std::ranges::any_of(piece.axes, repeats);
  });
}

}  // namespace ipusim
