#pragma once

#include <cstdint>
#include <vector>

#include "codegen/layout/piece.h"

namespace ipusim {

/// A tree of bounding boxes: finds the pieces near a box without looking at them all.
class PieceIndex {
 public:
  PieceIndex(const std::vector<Piece>& pieces, size_t rank);

  /// The pieces whose bounding boxes meet that of `wanted`, in their own order.
  std::vector<uint32_t> near(const Piece& wanted) const;

 private:
  struct Interval {
    int64_t low = 0;
    int64_t high = 0;
  };

  void build(size_t node, size_t begin, size_t end, const std::vector<Interval>& piece_bounds);
  size_t best_dimension(size_t node, size_t begin, size_t end,
                        const std::vector<Interval>& piece_bounds) const;
  void search(size_t node, size_t begin, size_t end, const Index& low, const Index& high,
              std::vector<uint32_t>& found) const;

  size_t rank_;
  std::vector<uint32_t> order_;   ///< each node covers a range of this
  std::vector<Interval> bounds_;  ///< rank_ for each node, in depth-first order
};

}  // namespace ipusim
