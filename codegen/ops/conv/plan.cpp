#include "codegen/ops/conv/plan.h"

namespace ipusim {

int32_t ConvPlan::tile_of(const ConvProblem& problem, int64_t part) const {
  if (paired) {
    // The sharing loops become the innermost.
    const int64_t inner = ConvProblem::product(splits, problem.sharing_loops(*paired).second);
    const int64_t sharing = sharers(problem, *paired);
    part = (part / inner / sharing * inner + part % inner) * sharing + part / inner % sharing;
  }
  const int64_t step = ascending ? part % tiles : tiles - part % tiles;
  return static_cast<int32_t>(first_tile + (start_tile + step) % tiles);
}

int64_t ConvPlan::sharers(const ConvProblem& problem, Side side) const {
  const auto [first, end] = problem.sharing_loops(side);
  int64_t count = 1;
  for (size_t loop = first; loop < end; ++loop) count *= splits[loop];
  return count;
}

bool ConvPlan::can_place_as_wanted(const ConvProblem& problem, Side side) const {
  return method != ConvMethod::Expanded && (side == kWeightSide || problem.is_pointwise());
}

}  // namespace ipusim
