#pragma once

#include "codegen/codelets/depthwise.h"
#include "codegen/ops/conv/part.h"

namespace ipusim {

/// A part with the depthwise method. Operands and results are [group / block][...][block], with
/// their other dimensions in order between those.
class DepthwisePart : public ConvPart {
 public:
  using ConvPart::ConvPart;

  static bool suits(const ConvProblem& problem);

  Block operand(Side side, const Target& /*target*/) const override {
    return {tile, {side == kInputSide ? input() : weights()}};
  }
  int64_t partials_elements(const Target& target) const override;
  std::vector<Piece> results() const override;
  void add_work(PartBuffers buffers, const PartSteps& steps) const override;

  /// Adds what it takes to reach the partial sums. Returns false if no codelet can run the part.
  bool add_cost(const Target& target, ConvCost& cost) const;

 private:
  /// The positions that are read along one axis, without the gaps of an input dilation.
  struct Reach {
    int64_t first = 0;
    InputSpan span;
  };

  /// Results with the same taps, and where they start in each block, in pixels.
  struct Phase {
    DepthwiseWork work;
    int64_t input = 0;
    int64_t weights = 0;
    int64_t output = 0;
  };

  int64_t block() const { return plan.grains[ConvProblem::kGroups]; }
  int64_t blocks() const { return extents[ConvProblem::kGroups] / block(); }
  Reach reach(size_t axis) const;
  /// Only an input dilation gives more than one.
  std::vector<Phase> phases() const;
  Piece input() const;
  Piece weights() const;
  Piece in_blocks(Piece piece, int32_t group_dim) const;
};

}  // namespace ipusim
