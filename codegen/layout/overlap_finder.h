#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "codegen/layout/overlap.h"
#include "codegen/layout/piece_index.h"

namespace ipusim {

/// Finds where the elements of a wanted piece lie in a tensor. Thread-safe.
class OverlapFinder {
 public:
  /// `tensor` must outlive it.
  explicit OverlapFinder(const DistributedTensor& tensor);

  /// Visits the copies that fill `wanted`, in the order of the tensor's pieces.
  void find(const Piece& wanted,
            const std::function<void(const Piece& held, Overlap& overlap)>& visit) const;

 private:
  const DistributedTensor& tensor_;
  PieceIndex index_;
  // Pieces mostly form a grid, so they have few different lines between them.
  std::vector<Line> lines_;
  std::vector<uint32_t> line_of_;  ///< by piece, then dimension
};

}  // namespace ipusim
