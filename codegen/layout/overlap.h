#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <vector>

#include "codegen/layout/piece.h"
#include "support/strided.h"

namespace ipusim {

using Loops = boost::container::small_vector<CopyLoop, 5>;

/// A strided copy between two buffers. Offsets are in elements.
struct Overlap {
  int64_t from = 0;
  int64_t to = 0;
  Loops loops;

  int64_t elements() const { return trip_count(loops); }
};

/// The coordinates that a piece has in one dimension. Axes are ordered by falling step.
struct Line {
  int64_t origin = 0;
  boost::container::small_vector<Axis, 3> axes;

  static Line of(const Piece& piece, int32_t dim);

  bool operator==(const Line&) const = default;
};

using Overlaps = boost::container::small_vector<Overlap, 2>;

/// The coordinates that two lines share, as offsets from their origins.
Overlaps intersect(const Line& from, const Line& to);

/// Replaces each overlap from `start` on by one for each of the `parts` of a further dimension.
void add_dimension(const Overlaps& parts, std::vector<Overlap>& overlaps, size_t start);

/// Appends the copies that take the elements which two pieces share from one to the other.
void intersect(const Piece& from, const Piece& to, std::vector<Overlap>& overlaps);

/// Drops loops of one trip, and joins neighbours that are one loop on both sides.
void merge_loops(Loops& loops);

/// Orders the loops by falling stride on that side, and makes those strides positive.
void order_by_source(Overlap& overlap);
void order_by_destination(Overlap& overlap);

}  // namespace ipusim
