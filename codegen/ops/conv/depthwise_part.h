#pragma once

#include "codegen/codelets/depthwise.h"
#include "codegen/ops/conv/part.h"

namespace ipusim {

/// A part with the depthwise method. Input and results are [group / block][batch][field...][block].
class DepthwisePart : public ConvPart {
 public:
  DepthwisePart(const ConvProblem& conv, const ConvPlan& conv_plan, int32_t on_tile, ConvDims first,
                ConvDims sizes);

  static bool suits(const ConvProblem& problem);

  Block operand(Side side, const Target& /*target*/) const override {
    return {tile, {side == kInputSide ? input() : weights()}};
  }
  int64_t partials_elements(const Target& target) const override;
  std::vector<Piece> results() const override;
  void add_work(PartBuffers buffers, const PartSteps& steps) const override;

  const DepthwiseVariant& variant() const { return variant_; }
  /// That of each vertex, without its addresses.
  const DepthwiseWork& work() const { return work_; }
  int64_t planes() const { return groups() / variant_.channels * extents[ConvProblem::kBatch]; }
  int64_t input_elements() const { return planes() * plane_pixels_ * variant_.channels; }
  int64_t weight_elements() const { return groups() * problem.taps(extents); }

 private:
  Piece input() const;
  Piece weights() const;
  int64_t groups() const { return extents[ConvProblem::kGroups]; }
  /// The group and batch axes, then `field`, then the block.
  Piece planes_with(const Index& first, const Axes& field) const;

  DepthwiseVariant variant_;
  DepthwiseWork work_;
  int64_t plane_pixels_ = 1;
};

}  // namespace ipusim
