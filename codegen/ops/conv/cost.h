#pragma once

#include <optional>

#include "codegen/layout/move_cost.h"
#include "codegen/ops/conv/plan.h"
#include "isa/target.h"

namespace ipusim {

class PartGeometry;

/// Prices the splits of a plan whose method and grains are chosen.
class CostModel {
 public:
  CostModel(const Target& target, const ConvProblem& problem, ConvPlan& plan);

  /// A bound on the plan's cycles, if the summed loops are yet to be cut into at most `ways`.
  int64_t least_cycles(ConvDims extents, int64_t ways) const;

  /// Chooses how the operands travel, and sets the plan's cost, if its largest part has these
  /// extents. Returns false if no codelet can run that, or it is plainly over either limit.
  bool complete_plan(const ConvDims& extents, int64_t most_cycles, int64_t most_bytes);

 private:
  /// The cost of bringing one operand to a part, by the step that it falls in.
  struct Feed {
    MoveCost stage;
    int64_t expand = 0;
    MoveCost fetch;
    int64_t bytes = 0;  ///< besides the block
  };

  // These set the cost of one part, up to its partial sums.
  bool on_amp(const ConvDims& extents, int64_t most_cycles, int64_t most_bytes);
  bool on_vector_unit(const ConvDims& extents);

  void choose_feeds(const PartGeometry& part, const ConvDims& extents);
  Feed feed(const PartGeometry& part, const ConvDims& extents, Side side, bool staged) const;
  bool lies_as_wanted(Side side) const;
  // `results` is one part's.
  int64_t rounding_cycles(const Piece& results) const;
  int64_t reduction_cycles(const Piece& results) const;
  int64_t later_cycles(int64_t results) const;

  const Target& target_;
  const ConvProblem& problem_;
  ConvPlan& plan_;
  std::optional<AmpTiming> timing_;
  int64_t size_;
  int64_t partial_size_;
};

}  // namespace ipusim
