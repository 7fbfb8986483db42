// Tensors as they lie on tiles: strided boxes, never single elements.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <vector>

#include "codegen/program/program.h"
#include "support/tensor.h"

namespace ipusim {

using Index = boost::container::small_vector<int64_t, 7>;

/// One loop over a piece: `count` times, `step` further along dimension `dim` of the tensor and
/// `stride` elements further in memory. Steps are positive; strides may be zero or negative.
struct Axis {
  int32_t dim = 0;
  int64_t count = 1;
  int64_t step = 1;
  int64_t stride = 1;

  bool operator==(const Axis&) const = default;
};

using Axes = boost::container::small_vector<Axis, 6>;

/// Some elements of a tensor, and where they are. Several axes on one dimension factor it, as in
/// [C/16][H][W][16]; each must then step further than all the smaller ones reach.
struct Piece {
  /// In a tensor, kNoVariable marks zeros that are stored nowhere. In a Block it is unused.
  VariableId variable = kNoVariable;
  int64_t offset = 0;  ///< of the element at `origin`, in elements
  Index origin;
  Axes axes;  ///< in any order

  int64_t elements() const;
  /// The highest coordinate in each dimension.
  Index last() const;
  /// One more than the highest offset.
  int64_t end_offset() const;

  bool operator==(const Piece&) const = default;
};

/// The box at `origin` with these extents, dense and row-major from offset 0.
Piece box(const Index& origin, const Index& extents);

/// All of a tensor, dense and row-major.
inline Piece whole_box(const Shape& shape) {
  return box(Index(shape.size(), 0), Index(shape.begin(), shape.end()));
}

/// Gives the axes dense strides from `offset` on, the first axis outermost.
void assign_strides(Piece& piece, int64_t offset = 0);

/// The same elements, dense from `offset` on, with the axes nested as their strides had them.
Piece densified(Piece piece, int64_t offset = 0);

/// Cuts a piece into at most `parts` of similar size, along its outermost axes in memory.
std::vector<Piece> split(const Piece& piece, int64_t parts);

/// Elements `begin` to `end` of a row-major tensor, dense from offset 0, as a few boxes.
std::vector<Piece> flat_range(const Shape& shape, int64_t begin, int64_t end);

/// Each element is in exactly one piece.
struct DistributedTensor {
  DType dtype = DType::F32;
  Shape shape;
  std::vector<Piece> pieces;

  Address address_of(const Piece& piece) const {
    return {piece.variable, piece.offset * device_size_of(dtype)};
  }
};

/// A buffer that an op wants on a tile, and which elements of a tensor go where in it.
struct Block {
  int32_t tile = 0;
  std::vector<Piece> pieces;
  int64_t slack = 0;  ///< elements past the last one that must be readable

  int64_t end_offset() const;
};

using Layout = std::vector<Block>;

/// A new variable for each block.
std::vector<Address> allocate(Program& program, DType dtype, const Layout& layout, int32_t label);

/// The tensor whose blocks lie at these addresses.
DistributedTensor assemble(const TensorType& type, const Layout& layout,
                           const std::vector<Address>& addresses);

/// Whether every element has a place of its own in memory: there is no broadcast or padding.
bool is_stored(const DistributedTensor& tensor);

/// One dense block for each tile, with its pieces in the order that they lie in.
Layout layout_like(const Program& program, const DistributedTensor& tensor);

}  // namespace ipusim
