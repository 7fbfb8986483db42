// The expanded method's operands are matrices. They have the dimensions of x and w, except that
// the channels' one counts a part's terms: its taps in row-major order, and within each its input
// channels. So w's has no dimensions for the kernel.
#pragma once

#include <vector>

#include "codegen/ops/conv/problem.h"

namespace ipusim {

/// How a tile makes a box of a matrix.
struct Expansion {
  /// What it receives of the operand, nested as that lies, so that it arrives in long runs.
  std::vector<Piece> received;
  /// The same memory in the matrix's coordinates.
  std::vector<Piece> matrix;
  std::vector<Piece> zeros;  ///< after the last term
};

/// `wanted` is a box of the matrix of the part with this origin and these extents.
Expansion plan_expansion(const ConvProblem& problem, Side side, const ConvDims& origin,
                         const ConvDims& extents, const Piece& wanted);

}  // namespace ipusim
