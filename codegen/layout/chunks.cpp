#include "codegen/layout/chunks.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace ipusim {
namespace {

void cut_from(const Piece& piece, size_t index, int64_t count, std::vector<Piece>& chunks) {
  if (count <= 1 || index + 1 >= piece.axes.size()) {
    chunks.push_back(piece);
    return;
  }
  const Axis& axis = piece.axes[index];
  const int64_t cuts = std::min(axis.count, count);
  for (int64_t i = 0; i < cuts; ++i) {
    const int64_t begin = i * axis.count / cuts;
    Piece chunk = piece;
    chunk.origin[axis.dim] += begin * axis.step;
    chunk.offset += begin * axis.stride;
    chunk.axes[index].count = (i + 1) * axis.count / cuts - begin;
    cut_from(chunk, index + 1, count / cuts, chunks);
  }
}

}  // namespace

int64_t chunk_count(int64_t bytes, int64_t tiles) {
  return std::max<int64_t>(1, std::min(bytes / kSmallestChunkBytes, tiles));
}

std::vector<Piece> cut_into_chunks(const Piece& piece, int64_t count) {
  std::vector<Piece> chunks;
  cut_from(piece, 0, count, chunks);
  return chunks;
}

Piece largest_chunk(Piece piece, int64_t count) {
  for (size_t i = 0; count > 1 && i + 1 < piece.axes.size(); ++i) {
    const int64_t cuts = std::min(piece.axes[i].count, count);
    piece.axes[i].count = ceil_div(piece.axes[i].count, cuts);
    count /= cuts;
  }
  return piece;
}

std::vector<int64_t> even_cuts(int64_t elements, int64_t grain, int64_t tiles) {
  const int64_t grains = ceil_div(elements, grain);
  const int64_t shares = std::min(grains, tiles);
  std::vector<int64_t> cuts{0};
  for (int64_t i = 1; i <= shares; ++i)
    cuts.push_back(std::min(elements, i * grains / shares * grain));
  return cuts;
}

Layout even_layout(const Shape& shape, int64_t grain, int64_t tiles) {
  const std::vector<int64_t> cuts = even_cuts(element_count(shape), grain, tiles);
  Layout layout;
  for (int32_t tile = 0; tile + 1 < std::ssize(cuts); ++tile) {
    layout.push_back({tile, flat_range(shape, cuts[tile], cuts[tile + 1])});
  }
  return layout;
}

Piece blocked_box(const Shape& shape, int32_t inner, int64_t block) {
  Piece whole{.origin = Index(shape.size(), 0)};
  for (int32_t dim = 0; dim < std::ssize(shape); ++dim) {
    const int64_t step = dim == inner ? block : 1;
    whole.axes.push_back({dim, shape[dim] / step, step});
  }
  whole.axes.push_back({inner, block});
  assign_strides(whole);
  return whole;
}

}  // namespace ipusim
