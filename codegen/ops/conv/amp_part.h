#pragma once

#include "codegen/ops/conv/geometry.h"
#include "codegen/ops/conv/part.h"

namespace ipusim {

/// A part with the sliding or the expanded method.
class AmpPart : public ConvPart {
 public:
  using ConvPart::ConvPart;

  Block input(const Target& target) const override;
  Piece weights() const override { return shape_.weight_piece(origin); }
  int64_t partials_elements(const Target& target) const override;
  std::vector<Piece> results() const override { return shape_.output_pieces(origin); }
  void add_work(PartBuffers buffers, const PartSteps& steps) const override;

 private:
  int64_t input_slack(const Target& target) const;
  void expand(PartBuffers& buffers, const PartSteps& steps) const;

  PartGeometry shape_{problem, plan, extents};
};

}  // namespace ipusim
