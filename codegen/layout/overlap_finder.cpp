#include "codegen/layout/overlap_finder.h"

#include <array>
#include <boost/container_hash/hash.hpp>
#include <unordered_map>

namespace ipusim {
namespace {

/// Lines of different dimensions must not share a number.
using PlacedLine = std::pair<int32_t, Line>;

struct LineHash {
  size_t operator()(const PlacedLine& placed) const {
    size_t hash = placed.first;
    boost::hash_combine(hash, placed.second.origin);
    for (const Axis& axis : placed.second.axes) {
      boost::hash_combine(hash, axis.count);
      boost::hash_combine(hash, axis.stride);
    }
    return hash;
  }
};

}  // namespace

OverlapFinder::OverlapFinder(const DistributedTensor& tensor)
    : tensor_(tensor), index_(tensor.pieces, tensor.shape.size()) {
  std::unordered_map<PlacedLine, uint32_t, LineHash> numbers;
  line_of_.reserve(tensor.pieces.size() * tensor.shape.size());
  for (const Piece& piece : tensor.pieces) {
    for (int32_t dim = 0; dim < std::ssize(tensor.shape); ++dim) {
      const auto [entry, is_new] = numbers.try_emplace({dim, Line::of(piece, dim)}, lines_.size());
      if (is_new) lines_.push_back(entry->first.second);
      line_of_.push_back(entry->second);
    }
  }
}

void OverlapFinder::find(const Piece& wanted,
                         const std::function<void(const Piece&, Overlap&)>& visit) const {
  struct Known {
    uint32_t line = UINT32_MAX;
    Overlaps parts;
  };
  std::array<Known, 64> recent;
  const auto rank = static_cast<int32_t>(tensor_.shape.size());
  boost::container::small_vector<Line, 6> wanted_lines;
  for (int32_t dim = 0; dim < rank; ++dim) wanted_lines.push_back(Line::of(wanted, dim));

  std::vector<Overlap> overlaps;
  for (const uint32_t near : index_.near(wanted)) {
    const Piece& held = tensor_.pieces[near];
    overlaps.resize(1);
    overlaps[0] = {held.offset, wanted.offset};
    for (int32_t dim = 0; dim < rank && !overlaps.empty(); ++dim) {
      const uint32_t line = line_of_[near * rank + dim];
      Known& known = recent[line % recent.size()];
      if (known.line != line) known = {line, intersect(lines_[line], wanted_lines[dim])};
      add_dimension(known.parts, overlaps, 0);
    }
    for (Overlap& overlap : overlaps) visit(held, overlap);
  }
}

}  // namespace ipusim
