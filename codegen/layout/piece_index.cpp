#include "codegen/layout/piece_index.h"

#include <algorithm>
#include <numeric>

namespace ipusim {

PieceIndex::PieceIndex(const std::vector<Piece>& pieces, size_t rank)
    : rank_(rank), order_(pieces.size()), bounds_(2 * pieces.size() * rank) {
  std::iota(order_.begin(), order_.end(), 0);
  std::vector<Interval> piece_bounds;
  piece_bounds.reserve(pieces.size() * rank);
  for (const Piece& piece : pieces) {
    const Index last = piece.last();
    for (size_t dim = 0; dim < rank; ++dim) piece_bounds.push_back({piece.origin[dim], last[dim]});
  }
  if (!pieces.empty() && rank > 0) build(0, 0, pieces.size(), piece_bounds);
}

void PieceIndex::build(size_t node, size_t begin, size_t end,
                       const std::vector<Interval>& piece_bounds) {
  for (size_t dim = 0; dim < rank_; ++dim) {
    Interval& bound = bounds_[node * rank_ + dim];
    bound = piece_bounds[order_[begin] * rank_ + dim];
    for (size_t i = begin + 1; i < end; ++i) {
      const Interval& piece = piece_bounds[order_[i] * rank_ + dim];
      bound = {std::min(bound.low, piece.low), std::max(bound.high, piece.high)};
    }
  }
  if (end - begin == 1) return;
  const size_t dim = best_dimension(node, begin, end, piece_bounds);
  const size_t middle = (begin + end) / 2;
  const auto at = [&](size_t i) { return order_.begin() + static_cast<std::ptrdiff_t>(i); };
  std::nth_element(at(begin), at(middle), at(end), [&](uint32_t a, uint32_t b) {
    return std::pair(piece_bounds[a * rank_ + dim].low, a) <
           std::pair(piece_bounds[b * rank_ + dim].low, b);
  });
  build(node + 1, begin, middle, piece_bounds);
  build(node + 2 * (middle - begin), middle, end, piece_bounds);
}

/// The one in which the most pieces of average length fit side by side.
size_t PieceIndex::best_dimension(size_t node, size_t begin, size_t end,
                                  const std::vector<Interval>& piece_bounds) const {
  const auto length = [](const Interval& bound) { return bound.high - bound.low + 1; };
  size_t best = 0;
  double best_score = 0;
  for (size_t dim = 0; dim < rank_; ++dim) {
    int64_t total = 0;
    for (size_t i = begin; i < end; ++i) total += length(piece_bounds[order_[i] * rank_ + dim]);
    const double score =
        static_cast<double>(length(bounds_[node * rank_ + dim])) / static_cast<double>(total);
    if (score > best_score) {
      best = dim;
      best_score = score;
    }
  }
  return best;
}

void PieceIndex::search(size_t node, size_t begin, size_t end, const Index& low, const Index& high,
                        std::vector<uint32_t>& found) const {
  for (size_t dim = 0; dim < rank_; ++dim) {
    const Interval& bound = bounds_[node * rank_ + dim];
    if (bound.high < low[dim] || bound.low > high[dim]) return;
  }
  if (end - begin == 1) {
    found.push_back(order_[begin]);
    return;
  }
  const size_t middle = (begin + end) / 2;
  search(node + 1, begin, middle, low, high, found);
  search(node + 2 * (middle - begin), middle, end, low, high, found);
}

std::vector<uint32_t> PieceIndex::near(const Piece& wanted) const {
  std::vector<uint32_t> found;
  if (!order_.empty()) search(0, 0, order_.size(), wanted.origin, wanted.last(), found);
  std::sort(found.begin(), found.end());
  return found;
}

}  // namespace ipusim
