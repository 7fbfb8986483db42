// A block that many tiles want is held in chunks on several, which each multicast theirs.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/layout/piece.h"

namespace ipusim {

/// Smaller chunks cost more in exchange code than they save in time.
inline constexpr int64_t kSmallestChunkBytes = 512;

/// How many chunks to ask for, of a piece of `bytes` that `tiles` tiles could hold.
int64_t chunk_count(int64_t bytes, int64_t tiles);

/// At most `count` chunks. Axes are cut in the order in which the piece lists them, except the
/// last. Offsets and strides stay those of the piece.
std::vector<Piece> cut_into_chunks(const Piece& piece, int64_t count);

/// The largest of those, at the piece's origin.
Piece largest_chunk(Piece piece, int64_t count);

/// Where even, contiguous shares of whole `grain`s begin, and where the last ends. There are at
/// most `tiles` of them, and none is empty.
std::vector<int64_t> even_cuts(int64_t elements, int64_t grain, int64_t tiles);

/// Those shares of a row-major tensor, on the first tiles.
Layout even_layout(const Shape& shape, int64_t grain, int64_t tiles);

/// A whole tensor, row-major except that `block` coordinates of dimension `inner` are innermost.
Piece blocked_box(const Shape& shape, int32_t inner, int64_t block);

}  // namespace ipusim
