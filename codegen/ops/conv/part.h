#pragma once

#include <algorithm>
#include <vector>

#include "codegen/layout/redistribution.h"
#include "codegen/ops/conv/plan.h"

namespace ipusim {

struct PartBuffers {
  Address input;
  Address weights;
  Address initial;   ///< [group][out]: the bias, or zeros
  Address partials;  ///< straight after it
};

/// Where a part adds its work.
struct PartSteps {
  Program& program;
  ComputeSet& vertices;
  int32_t input_label = 0;
  int32_t weights_label = 0;
};

/// One tile's share of a convolution: what it wants, what it runs, and where its results are.
class ConvPart {
 public:
  /// `extents` are whole grains.
  ConvPart(const ConvProblem& conv, const ConvPlan& conv_plan, int32_t on_tile, ConvDims first,
           ConvDims sizes)
      : problem(conv),
        plan(conv_plan),
        tile(on_tile),
        origin(std::move(first)),
        extents(std::move(sizes)) {}
  virtual ~ConvPart() = default;
  ConvPart(const ConvPart&) = delete;
  ConvPart& operator=(const ConvPart&) = delete;

  /// Of the parts that sum to the same results, the first starts from the bias.
  bool has_bias() const {
    return problem.params.has_bias &&
           std::all_of(origin.data() + problem.in_channels(), origin.data() + origin.size(),
                       [](int64_t at) { return at == 0; });
  }

  virtual Block operand(Side side, const Target& target) const = 0;
  virtual int64_t initial_elements() const {
    return extents[ConvProblem::kGroups] * extents[problem.out_channels()];
  }
  virtual int64_t partials_elements(const Target& target) const = 0;
  /// Among the partials, without the padding.
  virtual std::vector<Piece> results() const = 0;
  virtual void add_work(PartBuffers buffers, const PartSteps& steps) const = 0;

  const ConvProblem& problem;
  const ConvPlan& plan;
  const int32_t tile;
  const ConvDims origin;
  const ConvDims extents;
};

}  // namespace ipusim
