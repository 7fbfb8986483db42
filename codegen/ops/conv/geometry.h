// The buffers of one part of a convolution. The planner prices them and the lowering fills them.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/layout/piece.h"
#include "codegen/ops/conv/plan.h"

namespace ipusim {

/// For the methods that use the AMP unit. One operand streams through the unit, a row at a time,
/// and the other is loaded into it, a set of rows at a time.
class PartGeometry {
 public:
  /// `extents` are whole grains.
  PartGeometry(const ConvProblem& problem, const ConvPlan& plan, const ConvDims& extents);

  int64_t groups() const { return extents_[ConvProblem::kGroups]; }
  /// Dropped ones included.
  int64_t streamed_rows() const { return plan_.swapped ? outputs() : pixels_; }
  int64_t loaded_rows() const { return plan_.swapped ? pixels_ : outputs(); }
  int64_t sets() const { return loaded_rows() / plan_.amp.form->outputs; }
  int64_t window_count() const { return window_count_; }

  /// What the unit reads of an operand, for one group.
  int64_t elements(Side side) const;

  /// The same for a part at `origin`, with axes in the order in which chunks should be cut. With
  /// the expanded method, the coordinates are those of expansion.h.
  std::vector<Piece> operand_pieces(Side side, const ConvDims& origin) const;
  /// Where its results are among the partials, without the padding.
  std::vector<Piece> output_pieces(const ConvDims& origin) const;
  /// Where each window of the streamed operand starts.
  std::vector<int64_t> windows() const;

 private:
  /// How a sliding input is held along one axis of the field.
  struct FieldAxis {
    int64_t step = 1;    ///< between the positions that a plane holds
    int64_t length = 1;  ///< of a plane
    int64_t period = 1;  ///< taps this far apart share a plane,
    int64_t shift = 0;   ///< this many positions apart
    int64_t planes = 1;
    int64_t pitch = 1;  ///< in pixels
  };

  bool slides() const { return plan_.method == ConvMethod::Sliding && !plan_.swapped; }
  int64_t inputs() const { return extents_[problem_.in_channels()]; }
  int64_t outputs() const { return extents_[problem_.out_channels()]; }
  int64_t batch() const { return extents_[ConvProblem::kBatch]; }
  FieldAxis field_axis(size_t axis) const;
  std::vector<Piece> sliding_input(const ConvDims& origin) const;
  Piece sliding_weights(const ConvDims& origin) const;
  Piece matrix(Side side, const ConvDims& origin) const;
  /// Of x or y, outermost first, with strides in pixels.
  Axes pixel_axes() const;

  const ConvProblem& problem_;
  const ConvPlan& plan_;
  const ConvDims& extents_;
  boost::container::small_vector<FieldAxis, 3> axes_;
  int64_t batch_pitch_ = 1;
  int64_t plane_pixels_ = 1;
  int64_t planes_ = 1;
  int64_t pixels_ = 1;
  int64_t window_count_ = 0;
};

}  // namespace ipusim
