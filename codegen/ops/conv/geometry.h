// The buffers of one part of a convolution. The planner prices them and the lowering fills them.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/layout/piece.h"
#include "codegen/ops/conv/plan.h"

namespace ipusim {

/// For the methods that use the AMP unit. Pieces have the dimensions that part.h names.
class PartGeometry {
 public:
  /// `extents` are whole grains.
  PartGeometry(const ConvProblem& problem, const ConvPlan& plan, const ConvDims& extents);

  int64_t pixels() const { return pixels_; }  ///< that stream through, dropped ones included
  int64_t window_count() const { return window_count_; }
  int64_t output_sets() const { return outputs() / plan_.amp.form->outputs; }
  int64_t groups() const { return extents_[ConvProblem::kGroups]; }
  int64_t outputs() const { return extents_[problem_.out_channels()]; }

  // In elements, for one group: what the tile receives, and what the AMP unit reads.
  int64_t received_input() const { return received_input_; }
  int64_t received_weights() const { return outputs() * problem_.summed(extents_); }
  int64_t amp_input() const { return amp_input_; }
  int64_t amp_weights() const { return outputs() * window_count_ * plan_.amp.form->inputs; }

  /// What a part at `origin` receives.
  std::vector<Piece> input_pieces(const ConvDims& origin) const;
  Piece weight_piece(const ConvDims& origin) const;
  /// Where its results are among the partials, without the padding channels.
  std::vector<Piece> output_pieces(const ConvDims& origin) const;
  std::vector<int64_t> windows() const;

  /// For the expanded method: a received buffer as a matrix, and the block that the unit reads.
  struct Expansion {
    DistributedTensor matrix;
    Piece blocked;
  };
  Expansion expand_input(Address received) const;
  Expansion expand_weights(Address received) const;

 private:
  /// How the input is held along one axis of the field.
  struct FieldAxis {
    int64_t step = 1;    ///< between the positions that a plane holds
    int64_t length = 1;  ///< of a plane
    int64_t period = 1;  ///< taps this far apart share a plane,
    int64_t shift = 0;   ///< this many positions apart
    int64_t planes = 1;
    int64_t input_pitch = 1;  ///< in pixels
    int64_t output_pitch = 1;
  };

  bool slides() const { return plan_.method == ConvMethod::Sliding; }
  int64_t inputs() const { return extents_[problem_.in_channels()]; }
  int64_t batch() const { return extents_[ConvProblem::kBatch]; }
  FieldAxis field_axis(size_t axis) const;
  Expansion expand(Piece source, const Shape& shape, int64_t rows, int64_t row_block) const;

  const ConvProblem& problem_;
  const ConvPlan& plan_;
  const ConvDims& extents_;
  boost::container::small_vector<FieldAxis, 3> axes_;
  int64_t image_input_pitch_ = 1;
  int64_t image_output_pitch_ = 1;
  int64_t planes_ = 1;
  int64_t pixels_ = 1;
  int64_t window_count_ = 0;
  int64_t received_input_ = 0;
  int64_t amp_input_ = 0;
};

}  // namespace ipusim
