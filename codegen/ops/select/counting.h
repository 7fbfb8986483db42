// The vertices that find an element of a given rank by counting.
//
// Each round makes a histogram of one digit of the keys that are still in the range, and narrows
// the range to the bin that holds the rank. When one key is left, the same rounds go on with the
// numbers of the segments that have it. The last segment left then looks the element up.
#pragma once

#include <bit>
#include <cstdint>

#include "codegen/ops/select/keys.h"
#include "codegen/ops/select/problem.h"
#include "support/arithmetic.h"

namespace ipusim::selection {

inline constexpr int kDigitBits = 4;
inline constexpr int kBins = 1 << kDigitBits;
inline constexpr int kHistogramBytes = 4 * kBins;

/// The state of a row's search. Every tile of the row has a copy.
inline constexpr int kSearchBytes = 20;

/// A segment's record: its histogram, then its elements in the range, once those are few.
inline constexpr int kRecordBytes = 320;

/// After the last round, these bins hold the result.
inline constexpr int kValueBin = 0;
inline constexpr int kIndexBin = 1;

inline int key_rounds(DType dtype) { return 8 * device_size_of(dtype) / kDigitBits; }

inline int segment_rounds(int64_t segments) {
  return static_cast<int>(ceil_div(std::bit_width<uint64_t>(segments - 1), kDigitBits));
}

/// A tile's part in the searches of its rows.
struct Counter {
  Patch patch;
  int64_t segments = 1;       ///< in each row
  int64_t first_segment = 0;  ///< the number of its first one, in the whole row
  int numbering_rounds = 0;   ///< how many digits such a number has
  Address searches;
  Address records;
};

enum class Round : uint8_t { Keys, Segments, LookUp };

/// Starts each search, for the element of this rank.
Vertex start_vertex(Program& program, const KeyFormat& format, const Counter& counter,
                    int64_t rank);

/// Fills the histogram of each segment.
Vertex count_vertex(Program& program, const KeyFormat& format, const Counter& counter, Round round);

/// Histograms to be added up: `terms` for each row.
struct Terms {
  Address address;
  int64_t rows = 0;
  int64_t terms = 0;
  int64_t row_bytes = 0;
  int64_t term_bytes = 0;
};

Vertex sum_vertex(Program& program, const Terms& terms, Address sums);

/// Narrows each search by the total histogram of its row, which has `columns` elements.
Vertex narrow_vertex(Program& program, const KeyFormat& format, const Counter& counter,
                     Address totals, int64_t columns);

}  // namespace ipusim::selection
