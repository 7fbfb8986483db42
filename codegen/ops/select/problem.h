// A selection seen as a matrix: one choice from each row.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/program/program.h"
#include "graph/primitives.h"

namespace ipusim::selection {

struct Problem {
  DType dtype = DType::F32;
  int64_t rows = 0;
  int64_t columns = 0;
  prim::Select select;

  bool is_median() const { return select.kind == prim::Select::Kind::Median; }
  int64_t median_rank() const { return (columns - 1) / 2; }
  /// How many elements of a row must be put in order, if that is the method.
  int64_t ranked() const { return is_median() ? columns : select.k; }
  bool needs_input_order() const { return !select.sorted && select.k > 1; }
};

/// A rectangle of a matrix, and the tile that works on it.
struct Patch {
  int32_t tile = 0;
  int64_t first_row = 0;
  int64_t rows = 0;
  int64_t first_column = 0;
  int64_t columns = 0;
  Address address{};   ///< has no variable while the elements are elsewhere
  int64_t stride = 0;  ///< from row to row, in elements
};

/// Patches that make up whole rows, from left to right, on distinct tiles.
using Band = std::vector<Patch>;

/// A patch of the results, dense in both variables.
struct Chosen {
  Patch values;
  Address indices;
};

}  // namespace ipusim::selection
