// Exchange is static, so rows cannot be fetched by index. Instead the data is cut into a grid, the
// indices go to every tile that might own what they name, and the owners act.
#pragma once

#include <string>
#include <vector>

#include "codegen/lowering.h"
#include "codegen/ops/index/problem.h"

namespace ipusim::indexing {

/// Into how many parts each range of the work is cut.
struct Parts {
  int64_t outer = 1;
  int64_t words = 1;
  int64_t indices = 1;  ///< each has a copy of its data; always 1 in a scatter
  int64_t owners = 1;   ///< a gather must then merge their rows
};

struct Plan {
  Parts parts;
  /// One for each combination of parts, nested in the order above.
  std::vector<Cell> cells;
};

/// The cheapest plan. `data` is where the data lies, or null if it can be put anywhere.
Plan choose_plan(const Lowering& lowering, const Problem& problem, const DistributedTensor* data);

/// Whether a gather's rows come out in slivers, which are then worth putting together.
bool cuts_rows_finely(const Problem& problem, const Parts& parts);

std::string to_string(const Parts& parts);

}  // namespace ipusim::indexing
