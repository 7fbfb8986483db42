// Nests of strided loops, as layouts describe copies and as codelets run them.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>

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

/// Drops loops of one trip, and joins neighbours that are one loop on both sides.
void merge_loops(Loops& loops);

/// Orders the loops by falling stride on that side, and makes those strides positive.
void order_by_source(Overlap& overlap);
void order_by_destination(Overlap& overlap);

}  // namespace ipusim
