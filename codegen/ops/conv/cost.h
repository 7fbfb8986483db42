#pragma once

#include <optional>

#include "codegen/ops/conv/plan.h"
#include "isa/target.h"

namespace ipusim {

/// Prices the splits of a plan whose method and grains are chosen.
class CostModel {
 public:
  CostModel(const Target& target, const ConvProblem& problem, const ConvPlan& plan);

  /// What the plan now costs, if its largest part has these extents. Nothing if no codelet can
  /// run that.
  std::optional<ConvCost> estimate(const ConvDims& extents) const;

 private:
  // The cost of one part, up to its partial sums.
  std::optional<ConvCost> on_amp(const ConvDims& extents) const;
  std::optional<ConvCost> on_vector_unit(const ConvDims& extents) const;
  ConvCost fetch(int64_t input_bytes, int64_t weight_bytes) const;

  const Target& target_;
  const ConvProblem& problem_;
  const ConvPlan& plan_;
  std::optional<AmpTiming> timing_;
  int64_t barrier_;
  int64_t size_;
  int64_t partial_size_;
};

}  // namespace ipusim
