// A sliding input is [group][in / block][plane][pixels][block], with one plane for each phase of
// the strides. A matrix that streams is [group][window][rows][16], and one that is loaded is
// [group][set][window][rows of the set][16], with 8 for 16 in f32.
#include "codegen/ops/conv/geometry.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace ipusim {

PartGeometry::FieldAxis PartGeometry::field_axis(size_t axis) const {
  const int64_t count = extents_[problem_.field(axis)];
  if (!slides()) return {.length = count};
  const InputSpan span = problem_.input_span(axis, extents_);
  const int64_t taps = extents_[problem_.kernel(axis)];
  const int64_t stride = count == 1 ? span.step : problem_.params.strides[axis];
  const int64_t period = stride / span.step;
  const int64_t shift = problem_.params.dilations[axis] / span.step;
  return {stride, count + (taps - 1) / period * shift, period, shift, std::min(taps, period)};
}

PartGeometry::PartGeometry(const ConvProblem& problem, const ConvPlan& plan,
                           const ConvDims& extents)
    : problem_(problem), plan_(plan), extents_(extents), axes_(problem.field_axes()) {
  if (plan.batch_inside) plane_pixels_ = batch();
  for (size_t axis = axes_.size(); axis-- > 0;) {
    FieldAxis& held = axes_[axis] = field_axis(axis);
    held.pitch = plane_pixels_;
    plane_pixels_ *= held.length;
    planes_ *= held.planes;
    pixels_ += (extents[problem.field(axis)] - 1) * held.pitch;
  }
  if (!plan.batch_inside) {
    batch_pitch_ = plane_pixels_;
    plane_pixels_ *= batch();
  }
  pixels_ += (batch() - 1) * batch_pitch_;
  window_count_ = ceil_div(problem.summed(extents), plan.amp.form->inputs);
}

int64_t PartGeometry::elements(Side side) const {
  if (side == kInputSide && slides()) return planes_ * plane_pixels_ * inputs();
  return (side == kInputSide ? pixels_ : outputs()) * window_count_ * plan_.amp.form->inputs;
}

Axes PartGeometry::pixel_axes() const {
  Axes axes;
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    axes.push_back({field_dim(axis), extents_[problem_.field(axis)], 1, axes_[axis].pitch});
  }
  axes.insert(plan_.batch_inside ? axes.end() : axes.begin(),
              Axis{kBatchDim, batch(), 1, batch_pitch_});
  return axes;
}

std::vector<Piece> PartGeometry::operand_pieces(Side side, const ConvDims& origin) const {
  if (!slides()) return {matrix(side, origin)};
  return side == kInputSide ? sliding_input(origin) : std::vector{sliding_weights(origin)};
}

std::vector<Piece> PartGeometry::sliding_input(const ConvDims& origin) const {
  const int64_t block = plan_.amp.input_block;
  const int64_t plane_elements = plane_pixels_ * block;
  std::vector<Piece> pieces;
  for (int64_t plane = 0; plane < planes_; ++plane) {
    Piece piece{.offset = plane * plane_elements,
                .origin = {origin[ConvProblem::kBatch], origin[ConvProblem::kGroups],
                           origin[problem_.in_channels()]},
                .axes = {{kGroupDim, groups(), 1, elements(kInputSide)},
                         {kChannelDim, inputs() / block, block, planes_ * plane_elements}}};
    int64_t inner_planes = planes_;
    for (Axis pixels : pixel_axes()) {
      pixels.stride *= block;
      if (pixels.dim != kBatchDim) {
        const size_t axis = pixels.dim - field_dim(0);
        const FieldAxis& held = axes_[axis];
        inner_planes /= held.planes;
        const int64_t first_tap = plane / inner_planes % held.planes;
        pixels.count +=
            (extents_[problem_.kernel(axis)] - 1 - first_tap) / held.period * held.shift;
        pixels.step = held.step;
        piece.origin.push_back(origin[problem_.field(axis)] * problem_.params.strides[axis] +
                               (origin[problem_.kernel(axis)] + first_tap) *
                                   problem_.params.dilations[axis]);
      }
      piece.axes.push_back(pixels);
    }
    piece.axes.push_back({kChannelDim, block, 1, 1});
    pieces.push_back(std::move(piece));
  }
  return pieces;
}

Piece PartGeometry::sliding_weights(const ConvDims& origin) const {
  const AmpInstruction& form = *plan_.amp.form;
  Piece piece{.origin = {origin[ConvProblem::kGroups], origin[problem_.out_channels()],
                         origin[problem_.in_channels()]},
              .axes = {{kWeightGroupDim, groups()},
                       {kWeightOutDim, sets(), form.outputs},
                       {kWeightInDim, inputs() / form.inputs, form.inputs}}};
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    piece.origin.push_back(origin[problem_.kernel(axis)]);
    piece.axes.push_back({field_dim(axis), extents_[problem_.kernel(axis)]});
  }
  piece.axes.push_back({kWeightOutDim, form.outputs});
  piece.axes.push_back({kWeightInDim, form.inputs});
  assign_strides(piece);
  return piece;
}

Piece PartGeometry::matrix(Side side, const ConvDims& origin) const {
  const AmpInstruction& form = *plan_.amp.form;
  const bool expands = plan_.method == ConvMethod::Expanded;
  const int64_t first_term = expands ? 0 : origin[problem_.in_channels()];
  const Axis windows{kChannelDim, window_count_, form.inputs};
  Piece piece;
  Axes& axes = piece.axes;
  if (side == kInputSide) {
    piece.origin = {origin[ConvProblem::kBatch], origin[ConvProblem::kGroups], first_term};
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      piece.origin.push_back(origin[problem_.field(axis)]);
    }
    axes = pixel_axes();
    axes.insert(axes.begin(), Axis{kGroupDim, groups()});
  } else {
    piece.origin = {origin[ConvProblem::kGroups], origin[problem_.out_channels()], first_term};
    if (!expands) piece.origin.resize(piece.origin.size() + axes_.size(), 0);
    axes = {{kWeightGroupDim, groups()}, {kWeightOutDim, outputs()}};
  }
  const bool streams = side == plan_.streamed_side();
  const auto rows = static_cast<std::ptrdiff_t>(axes.size());
  if (streams) {
    axes.insert(axes.begin() + 1, windows);
  } else {
    axes.back() = {row_dim(side), axes.back().count / form.outputs, form.outputs};
    axes.insert(axes.end(), {windows, Axis{row_dim(side), form.outputs}});
  }
  axes.push_back({kChannelDim, form.inputs});
  assign_strides(piece);

  // A chunk should be a compact piece of the operand as that lies.
  const auto first = axes.begin() + 1;
  if (inner_dim(problem_.lies[side]) == row_dim(side)) {
    if (!streams) std::rotate(first, first + rows - 1, first + rows);
  } else if (streams && expands) {
    std::rotate(first, first + 1, first + rows);
  }
  return piece;
}

std::vector<Piece> PartGeometry::output_pieces(const ConvDims& origin) const {
  // The loaded rows are in blocks, and a block holds all of the streamed ones.
  const int64_t block = plan_.amp.output_block;
  const int64_t block_elements = streamed_rows() * block;
  const size_t loop = plan_.swapped ? ConvProblem::kBatch : problem_.out_channels();
  const int32_t dim = plan_.swapped ? kBatchDim : kChannelDim;
  const int64_t real = std::min(extents_[loop], problem_.sizes[loop] - origin[loop]);
  std::vector<Piece> pieces;
  const auto add = [&](int64_t first_block, int64_t blocks, int64_t rows) {
    if (blocks * rows == 0) return;
    Piece piece{.offset = first_block * block_elements,
                .origin = {origin[ConvProblem::kBatch], origin[ConvProblem::kGroups],
                           origin[problem_.out_channels()]}};
    piece.origin[dim] += first_block * block;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      piece.origin.push_back(origin[problem_.field(axis)]);
    }
    const auto add_axis = [&](const Axis& axis) {
      if (axis.count > 1) piece.axes.push_back(axis);
    };
    add_axis({kGroupDim, groups(), 1, outputs() * pixels_});
    add_axis({dim, blocks, block, block_elements});
    for (Axis pixels : pixel_axes()) {
      pixels.stride *= plan_.swapped ? outputs() : block;
      if (pixels.dim != dim) add_axis(pixels);
    }
    if (plan_.swapped) add_axis({kChannelDim, outputs(), 1, block});
    add_axis({dim, rows, 1, 1});
    pieces.push_back(std::move(piece));
  };
  add(0, real / block, block);
  add(real / block, 1, real % block);
  return pieces;
}

std::vector<int64_t> PartGeometry::windows() const {
  const int64_t block = plan_.amp.input_block;
  std::vector<int64_t> offsets;
  if (!slides()) {
    for (int64_t i = 0; i < window_count_; ++i) offsets.push_back(i * streamed_rows() * block);
    return offsets;
  }
  const int64_t taps = problem_.taps(extents_);
  for (int64_t channel = 0; channel < inputs(); channel += plan_.amp.form->inputs) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t plane = channel / block;
      int64_t pixel = 0;
      int64_t inner_taps = taps;
      for (size_t axis = 0; axis < axes_.size(); ++axis) {
        const FieldAxis& held = axes_[axis];
        inner_taps /= extents_[problem_.kernel(axis)];
        const int64_t index = tap / inner_taps % extents_[problem_.kernel(axis)];
        plane = plane * held.planes + index % held.period;
        pixel += index / held.period * held.shift * held.pitch;
      }
      offsets.push_back((plane * plane_pixels_ + pixel) * block + channel % block);
    }
  }
  return offsets;
}

}  // namespace ipusim
