// Chooses how to select: the method, the split over tiles, and how much to take on at once.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "codegen/ops/select/problem.h"
#include "isa/target.h"

namespace ipusim::selection {

/// The matrix cut into bands of rows, and each band into patches. Sizes are the largest.
struct Split {
  int64_t bands = 1;
  int64_t patches = 1;  ///< in a band
  int64_t rows = 0;
  int64_t columns = 0;
};

enum class Method : uint8_t { Merging, Counting };

struct Plan {
  Method method = Method::Merging;
  Split split;
  bool gathers = false;    ///< the operand does not lie as the split wants it
  int64_t batch_rows = 0;  ///< of a patch, taken on at once
  int64_t segment = 0;     ///< consecutive elements that one worker reads

  // For merging.
  int64_t chunk_columns = 0;  ///< of a patch, taken on at once
  int64_t block = 0;          ///< the most entries that a tile keeps of a row
  /// A block cannot hold the best of a whole patch, so each chunk goes through the network.
  bool network_for_each_chunk = false;

  // Estimates, only for comparing plans.
  double cycles = 0;
  int64_t temporary_bytes = 0;
  int64_t total_bytes = 0;  ///< with the operand, the results and the code
};

/// Where the operand is and how much memory a tile has for the op.
struct Situation {
  bool is_free = false;
  std::optional<Split> lies_as;
  int64_t temporary_bytes = 0;
  int64_t total_bytes = 0;
};

/// The fastest plan that fits, or else one of the smallest.
Plan choose_plan(const Problem& problem, const Target& target, Situation situation);

std::string to_string(const Plan& plan);

/// How many tiles' histograms one tile adds up, in the tree over `patches` tiles.
int64_t histogram_fan_in(int64_t patches);

}  // namespace ipusim::selection
