#include "codegen/layout/lie.h"

#include <algorithm>

namespace ipusim {
namespace {

Axes axes_that_move(const Piece& piece) {
  Axes axes;
  for (const Axis& axis : piece.axes) {
    if (axis.count > 1) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

Lie lie_of(const Program& program, const DistributedTensor& tensor) {
  std::vector<int64_t> loads(program.target.tiles);
  Lie lie{.elements = 0};
  std::vector<std::pair<int64_t, const Piece*>> stored;
  for (const Piece& piece : tensor.pieces) {
    if (piece.variable == kNoVariable) continue;
    const int64_t elements = stored.emplace_back(piece.elements(), &piece).first;
    loads[program.variables[piece.variable].tile] += elements;
    lie.elements += elements;
  }
  if (stored.empty()) return {};
  lie.tile_elements = std::ranges::max(loads);
  const auto middle = stored.begin() + std::ssize(stored) / 2;
  std::nth_element(stored.begin(), middle, stored.end());
  lie.axes = axes_that_move(densified(*middle->second));
  return lie;
}

Lie free_lie(const Piece& share, int64_t elements) {
  return {true, axes_that_move(share), elements, share.elements()};
}

}  // namespace ipusim
