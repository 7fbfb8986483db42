// A sliding input is [group][in / block][plane][batch][field...][block], with one plane for each
// phase of the strides. An expanded one arrives as [group][batch][field...][in].
#include "codegen/ops/conv/geometry.h"

#include "codegen/layout/views.h"
#include "codegen/ops/conv/part.h"
#include "support/arithmetic.h"

namespace ipusim {

PartGeometry::FieldAxis PartGeometry::field_axis(size_t axis) const {
  const InputSpan span = problem_.input_span(axis, extents_);
  if (!slides()) return {.step = span.step, .length = span.length};
  const int64_t count = extents_[problem_.field(axis)];
  const int64_t taps = extents_[problem_.kernel(axis)];
  const int64_t stride = count == 1 ? span.step : problem_.params.strides[axis];
  const int64_t period = stride / span.step;
  const int64_t shift = problem_.params.dilations[axis] / span.step;
  return {stride, count + (taps - 1) / period * shift, period, shift, std::min(taps, period)};
}

PartGeometry::PartGeometry(const ConvProblem& problem, const ConvPlan& plan,
                           const ConvDims& extents)
    : problem_(problem), plan_(plan), extents_(extents), axes_(problem.field_axes()) {
  for (size_t axis = axes_.size(); axis-- > 0;) {
    const int64_t count = extents[problem.field(axis)];
    FieldAxis& held = axes_[axis] = field_axis(axis);
    held.input_pitch = image_input_pitch_;
    held.output_pitch = image_output_pitch_;
    image_input_pitch_ *= held.length;
    image_output_pitch_ *= slides() ? held.length : count;
    planes_ *= held.planes;
    pixels_ += (count - 1) * held.output_pitch;
  }
  pixels_ += (batch() - 1) * image_output_pitch_;
  window_count_ = ceil_div(problem.summed(extents), plan.amp.form->inputs);
  received_input_ = planes_ * batch() * image_input_pitch_ * inputs();
  amp_input_ = slides() ? received_input_ : window_count_ * pixels_ * plan.amp.input_block;
}

std::vector<Piece> PartGeometry::input_pieces(const ConvDims& origin) const {
  const int64_t block = slides() ? plan_.amp.input_block : inputs();
  const int64_t plane_elements = batch() * image_input_pitch_ * block;
  std::vector<Piece> pieces;
  for (int64_t plane = 0; plane < planes_; ++plane) {
    Piece piece{.offset = plane * plane_elements,
                .origin = {origin[ConvProblem::kBatch], origin[ConvProblem::kGroups],
                           origin[problem_.in_channels()]},
                .axes = {{kGroupDim, groups(), 1, received_input_},
                         {kChannelDim, inputs() / block, block, planes_ * plane_elements},
                         {kBatchDim, batch(), 1, image_input_pitch_ * block},
                         {kChannelDim, block, 1, 1}}};
    int64_t inner_planes = planes_;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      const FieldAxis& held = axes_[axis];
      inner_planes /= held.planes;
      const int64_t first_tap = plane / inner_planes % held.planes;
      const int64_t later_taps = (extents_[problem_.kernel(axis)] - 1 - first_tap) / held.period;
      const int64_t count =
          slides() ? extents_[problem_.field(axis)] + later_taps * held.shift : held.length;
      piece.origin.push_back(origin[problem_.field(axis)] * problem_.params.strides[axis] +
                             (origin[problem_.kernel(axis)] + first_tap) *
                                 problem_.params.dilations[axis]);
      piece.axes.push_back({field_dim(axis), count, held.step, held.input_pitch * block});
    }
    pieces.push_back(std::move(piece));
  }
  return pieces;
}

Piece PartGeometry::weight_piece(const ConvDims& origin) const {
  const AmpInstruction& form = *plan_.amp.form;
  Piece piece{.origin = {origin[ConvProblem::kGroups], origin[problem_.out_channels()],
                         origin[problem_.in_channels()]},
              .axes = {{kWeightGroupDim, groups()}}};
  if (slides()) {
    piece.axes.push_back({kWeightOutDim, output_sets(), form.outputs});
    piece.axes.push_back({kWeightInDim, inputs() / form.inputs, form.inputs});
  } else {
    piece.axes.push_back({kWeightOutDim, outputs()});
  }
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    piece.origin.push_back(origin[problem_.kernel(axis)]);
    piece.axes.push_back({field_dim(axis), extents_[problem_.kernel(axis)]});
  }
  if (slides()) piece.axes.push_back({kWeightOutDim, form.outputs});
  piece.axes.push_back({kWeightInDim, slides() ? form.inputs : inputs()});
  assign_strides(piece);
  return piece;
}

std::vector<Piece> PartGeometry::output_pieces(const ConvDims& origin) const {
  const int64_t block = plan_.amp.output_block;
  const int64_t first = origin[problem_.out_channels()];
  const int64_t real = std::min(outputs(), problem_.sizes[problem_.out_channels()] - first);
  std::vector<Piece> pieces;
  const auto add = [&](int64_t first_block, int64_t blocks, int64_t channels) {
    if (blocks * channels == 0) return;
    Piece piece{.offset = first_block * pixels_ * block,
                .origin = {origin[ConvProblem::kBatch], origin[ConvProblem::kGroups],
                           first + first_block * block}};
    const auto add_axis = [&](const Axis& axis) {
      if (axis.count > 1) piece.axes.push_back(axis);
    };
    add_axis({kGroupDim, groups(), 1, outputs() * pixels_});
    add_axis({kChannelDim, blocks, block, pixels_ * block});
    add_axis({kBatchDim, batch(), 1, image_output_pitch_ * block});
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      const size_t loop = problem_.field(axis);
      piece.origin.push_back(origin[loop]);
      add_axis({field_dim(axis), extents_[loop], 1, axes_[axis].output_pitch * block});
    }
    add_axis({kChannelDim, channels, 1, 1});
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
    for (int64_t i = 0; i < window_count_; ++i) offsets.push_back(i * pixels_ * block);
    return offsets;
  }
  const int64_t plane_pixels = batch() * image_input_pitch_;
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
        pixel += index / held.period * held.shift * held.input_pitch;
      }
      offsets.push_back((plane * plane_pixels + pixel) * block + channel % block);
    }
  }
  return offsets;
}

/// `shape` is [group, rows..., kernel..., in]. The block is [group][rows / row_block][windows]
/// [row_block][inputs].
PartGeometry::Expansion PartGeometry::expand(Piece source, const Shape& shape, int64_t rows,
                                             int64_t row_block) const {
  const int64_t width = plan_.amp.form->inputs;
  const DistributedTensor matrix = view::reshape({problem_.operands, shape, {std::move(source)}},
                                                 {groups(), rows, problem_.summed(extents_)});
  Piece blocked{.origin = {0, 0, 0},
                .axes = {{0, groups()},
                         {1, rows / row_block, row_block},
                         {2, window_count_, width},
                         {1, row_block},
                         {2, width}}};
  assign_strides(blocked);
  return {view::pad(matrix, {groups(), rows, window_count_ * width}, {0, 0, 0}, {1, 1, 1}),
          std::move(blocked)};
}

PartGeometry::Expansion PartGeometry::expand_input(Address received) const {
  Piece source{received.variable, received.offset / device_size_of(problem_.operands)};
  Shape shape;
  const auto add_dim = [&](int64_t count, int64_t stride) {
    source.axes.push_back({static_cast<int32_t>(shape.size()), count, 1, stride});
    source.origin.push_back(0);
    shape.push_back(count);
  };
  const auto add_field = [&](size_t first_loop, const std::vector<int64_t>& spacing) {
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      add_dim(extents_[first_loop + axis],
              spacing[axis] / axes_[axis].step * axes_[axis].input_pitch * inputs());
    }
  };
  add_dim(groups(), received_input_);
  add_dim(batch(), image_input_pitch_ * inputs());
  add_field(problem_.field(0), problem_.params.strides);
  add_field(problem_.kernel(0), problem_.params.dilations);
  add_dim(inputs(), 1);
  return expand(std::move(source), shape, pixels_, pixels_);
}

PartGeometry::Expansion PartGeometry::expand_weights(Address received) const {
  const Shape shape{groups(), outputs(), problem_.summed(extents_)};
  Piece source = box({0, 0, 0}, {shape.begin(), shape.end()});
  source.variable = received.variable;
  source.offset = received.offset / device_size_of(problem_.operands);
  return expand(std::move(source), shape, outputs(), plan_.amp.form->outputs);
}

}  // namespace ipusim
