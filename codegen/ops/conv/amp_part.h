#pragma once

#include "codegen/ops/conv/geometry.h"
#include "codegen/ops/conv/part.h"

namespace ipusim {

/// A part with the sliding or the expanded method.
class AmpPart : public ConvPart {
 public:
  using ConvPart::ConvPart;

  Block operand(Side side, const Target& target) const override;
  int64_t initial_elements() const override { return shape_.groups() * shape_.loaded_rows(); }
  int64_t partials_elements(const Target& target) const override;
  std::vector<Piece> results() const override { return shape_.output_pieces(origin); }
  void add_work(PartBuffers buffers, const PartSteps& steps) const override;

 private:
  PartGeometry shape_{problem, plan, extents};
};

}  // namespace ipusim
