#include "support/strided.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "support/error.h"

namespace ipusim {
namespace {

/// The side of the squares in which a transpose moves, so that both sides stay in the cache.
constexpr int64_t kSquare = 32;

/// Drops loops that run once, and joins those that continue one another on both sides.
std::vector<CopyLoop> merge_loops(std::span<const CopyLoop> loops) {
  std::vector<CopyLoop> merged;
  merged.reserve(loops.size() + 2);
  for (const CopyLoop& loop : loops) {
    if (loop.count == 1) continue;
    if (!merged.empty() && merged.back().from_stride == loop.count * loop.from_stride &&
        merged.back().to_stride == loop.count * loop.to_stride) {
      merged.back() = {merged.back().count * loop.count, loop.from_stride, loop.to_stride};
    } else {
      merged.push_back(loop);
    }
  }
  return merged;
}

/// If the innermost loop jumps on one side, brings next to it the loop that is dense on that side.
void pair_dense_loops(std::vector<CopyLoop>& loops) {
  const CopyLoop inner = loops.back();
  const auto last = loops.end() - 1;
  const auto partner = std::find_if(loops.begin(), last, [&](const CopyLoop& loop) {
    return (inner.from_stride != 1 && loop.from_stride == 1) ||
           (inner.to_stride != 1 && loop.to_stride == 1);
  });
  if (partner != last) std::rotate(partner, partner + 1, last);
}

template <int64_t kBytes>
void copy_rectangle(const std::byte* from, std::byte* to, CopyLoop rows, CopyLoop columns) {
  for (int64_t row = 0; row < rows.count; ++row) {
    const std::byte* source = from + row * rows.from_stride * kBytes;
    std::byte* destination = to + row * rows.to_stride * kBytes;
#pragma GCC unroll 4
    for (int64_t column = 0; column < columns.count; ++column) {
      std::memcpy(destination + column * columns.to_stride * kBytes,
                  source + column * columns.from_stride * kBytes, kBytes);
    }
  }
}

template <int64_t kBytes>
void copy_plane(const std::byte* from, std::byte* to, CopyLoop rows, CopyLoop columns) {
  if (columns.from_stride == 1 && columns.to_stride == 1) {
    for (int64_t row = 0; row < rows.count; ++row) {
      std::memcpy(to + row * rows.to_stride * kBytes, from + row * rows.from_stride * kBytes,
                  columns.count * kBytes);
    }
    return;
  }
  for (int64_t row = 0; row < rows.count; row += kSquare) {
    for (int64_t column = 0; column < columns.count; column += kSquare) {
      copy_rectangle<kBytes>(
          from + (row * rows.from_stride + column * columns.from_stride) * kBytes,
          to + (row * rows.to_stride + column * columns.to_stride) * kBytes,
          {std::min(kSquare, rows.count - row), rows.from_stride, rows.to_stride},
          {std::min(kSquare, columns.count - column), columns.from_stride, columns.to_stride});
    }
  }
}

template <int64_t kBytes>
void copy_nest(const std::byte* from, std::byte* to, std::span<const CopyLoop> loops) {
  if (loops.size() == 2) return copy_plane<kBytes>(from, to, loops[0], loops[1]);
  const CopyLoop outer = loops.front();
  for (int64_t i = 0; i < outer.count; ++i) {
    copy_nest<kBytes>(from + i * outer.from_stride * kBytes, to + i * outer.to_stride * kBytes,
                      loops.subspan(1));
  }
}

}  // namespace

void strided_copy(const std::byte* from, std::byte* to, std::span<const CopyLoop> loops,
                  int element_bytes) {
  if (std::ranges::any_of(loops, [](const CopyLoop& loop) { return loop.count <= 0; })) return;
  std::vector<CopyLoop> nest = merge_loops(loops);
  while (nest.size() < 2) nest.insert(nest.begin(), CopyLoop{});
  pair_dense_loops(nest);
  switch (element_bytes) {
    case 1:
      return copy_nest<1>(from, to, nest);
    case 2:
      return copy_nest<2>(from, to, nest);
    case 4:
      return copy_nest<4>(from, to, nest);
    case 8:
      return copy_nest<8>(from, to, nest);
    default:
      fail<InternalError>("no element type has {} bytes", element_bytes);
  }
}

}  // namespace ipusim
