#include "codegen/ops/conv/lie.h"

#include <algorithm>

namespace ipusim {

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
  for (const Axis& axis : densified(*middle->second).axes) {
    if (axis.count > 1) lie.axes.push_back(axis);
  }
  return lie;
}

}  // namespace ipusim
