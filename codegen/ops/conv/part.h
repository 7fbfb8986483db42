#pragma once

#include <memory>
#include <vector>

#include "codegen/layout/redistribution.h"
#include "codegen/ops/conv/plan.h"

namespace ipusim {

// The dimensions of x [batch, group, in, field...] after dilation and padding, of y [batch, group,
// out, field...], and of w [group, out, in, kernel...].
inline constexpr int32_t kBatchDim = 0;
inline constexpr int32_t kGroupDim = 1;
inline constexpr int32_t kChannelDim = 2;
inline constexpr int32_t kWeightGroupDim = 0;
inline constexpr int32_t kWeightOutDim = 1;
inline constexpr int32_t kWeightInDim = 2;
inline int32_t field_dim(size_t axis) { return static_cast<int32_t>(3 + axis); }

struct PartBuffers {
  Address input;
  Address weights;
  Address initial;   ///< [group][out]: the bias, or zeros
  Address partials;  ///< straight after it
};

/// Where a part adds its work: local copies first, then vertices.
struct PartSteps {
  Program& program;
  Redistribution& copies;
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

  virtual Block input(const Target& target) const = 0;
  virtual Piece weights() const = 0;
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
