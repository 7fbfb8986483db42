#include "codegen/ops/balance.h"

#include <algorithm>
#include <vector>

#include "support/arithmetic.h"

namespace ipusim {
namespace {

/// Sending an element costs about as much as working on it, so moving pays only for a large
/// excess, and mostly in the ops that follow.
constexpr int64_t kToleratedShares = 4;
constexpr int64_t kToleratedElements = 2048;

}  // namespace

bool is_balanced(const Program& program, const DistributedTensor& tensor) {
  std::vector<int64_t> elements(program.target.tiles);
  for (const Piece& piece : tensor.pieces) {
    if (piece.variable == kNoVariable) return false;
    elements[program.variables[piece.variable].tile] += piece.elements();
  }
  const int64_t share = ceil_div(element_count(tensor.shape), program.target.tiles);
  return std::ranges::max(elements) <= std::max(kToleratedShares * share, kToleratedElements);
}

}  // namespace ipusim
