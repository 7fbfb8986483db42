// A gather or a scatter: "rows" are the gather's result or the scatter's updates.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "graph/primitives.h"
#include "support/arithmetic.h"

namespace ipusim::indexing {

inline constexpr int kWordBytes = 4;

/// Data is [outer, length, inner], indices are [outer, count], and rows are [outer, count, inner].
struct Problem {
  DType dtype = DType::F32;
  int64_t outer = 1;
  int64_t length = 1;
  int64_t count = 1;
  int64_t inner = 1;
  prim::NegativeIndices negative = prim::NegativeIndices::Wrap;
  std::optional<prim::ScatterOp> scatter;  ///< a gather has none

  int elements_per_word() const { return kWordBytes / device_size_of(dtype); }
  /// Tiles store nothing smaller than a word, so an odd row of f16 is padded.
  int64_t row_words() const { return ceil_div(inner, elements_per_word()); }
};

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }

  /// One of `parts` even shares, cut at multiples of `grain`.
  Range share(int64_t part, int64_t parts, int64_t grain = 1) const {
    const int64_t grains = ceil_div(size(), grain);
    const auto cut = [&](int64_t i) { return std::min(end, begin + i * grains / parts * grain); };
    return {cut(part), cut(part + 1)};
  }

  bool operator==(const Range&) const = default;
};

/// A box of the work: it looks at these indices, and acts on those that name one of its `owned`.
struct Cell {
  int32_t tile = 0;
  Range outer;
  Range owned;
  Range indices;
  Range words;
};

}  // namespace ipusim::indexing
