#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <vector>

#include "codegen/layout/piece.h"
#include "codegen/program/loops.h"

namespace ipusim {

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

}  // namespace ipusim
