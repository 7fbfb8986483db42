#include "codegen/ops/conv/depthwise_part.h"

#include "codegen/layout/views.h"
#include "codegen/ops/elementwise/kernel.h"

namespace ipusim {
namespace {

Address widened(const PartSteps& steps, Address halves, int64_t elements, int32_t label) {
  using elementwise::Term;
  const elementwise::Kernel cast(
      steps.program, {{Term::Kind::Input, DType::F16}, {.dtype = DType::F32, .operands = {0}}}, {});
  const Address floats =
      steps.program.add_variable(steps.program.tile_of(halves), elements * 4, label);
  cast.add_vertices(steps.vertices, floats, {halves}, elements);
  return floats;
}

}  // namespace

bool DepthwisePart::suits(const ConvProblem& problem) {
  return problem.sizes[problem.in_channels()] == 1 && problem.sizes[problem.out_channels()] == 1 &&
         problem.params.groups > 1 && problem.field_axes() >= 1 && problem.field_axes() <= 2;
}

DepthwisePart::DepthwisePart(const ConvProblem& conv, const ConvPlan& conv_plan, int32_t on_tile,
                             ConvDims first, ConvDims sizes)
    : ConvPart(conv, conv_plan, on_tile, std::move(first), std::move(sizes)),
      variant_{problem.partials, plan.grains[ConvProblem::kGroups]} {
  for (size_t axis = problem.field_axes(); axis-- > 0;) {
    const bool is_row = axis + 1 < problem.field_axes();
    const InputSpan span = problem.input_span(axis, extents);
    (is_row ? variant_.kernel_rows : variant_.kernel_columns) = extents[problem.kernel(axis)];
    (is_row ? work_.rows : work_.columns) = extents[problem.field(axis)];
    (is_row ? work_.row_step : work_.column_step) =
        problem.params.strides[axis] / span.step * plane_pixels_;
    (is_row ? work_.kernel_row_step : work_.kernel_column_step) =
        problem.params.dilations[axis] / span.step * plane_pixels_;
    plane_pixels_ *= span.length;
  }
}

Piece DepthwisePart::planes_with(const Index& first, const Axes& field) const {
  const int64_t block = variant_.channels;
  Piece piece{
      .origin = {origin[ConvProblem::kBatch], origin[ConvProblem::kGroups], 0},
      .axes = {{kGroupDim, groups() / block, block}, {kBatchDim, extents[ConvProblem::kBatch]}}};
  piece.origin.insert(piece.origin.end(), first.begin(), first.end());
  piece.axes.insert(piece.axes.end(), field.begin(), field.end());
  piece.axes.push_back({kGroupDim, block});
  assign_strides(piece);
  return piece;
}

Piece DepthwisePart::input() const {
  Index first;
  Axes field;
  for (size_t axis = 0; axis < problem.field_axes(); ++axis) {
    const InputSpan span = problem.input_span(axis, extents);
    first.push_back(origin[problem.field(axis)] * problem.params.strides[axis]);
    field.push_back({field_dim(axis), span.length, span.step});
  }
  return planes_with(first, field);
}

Piece DepthwisePart::weights() const {
  const int64_t lanes = 8 / device_size_of(problem.partials);
  Piece piece{.origin = {origin[ConvProblem::kGroups], 0, 0},
              .axes = {{kWeightGroupDim, groups() / lanes, lanes}}};
  for (size_t axis = 0; axis < problem.field_axes(); ++axis) {
    piece.origin.push_back(0);
    piece.axes.push_back({field_dim(axis), extents[problem.kernel(axis)]});
  }
  piece.axes.push_back({kWeightGroupDim, lanes});
  assign_strides(piece);
  return piece;
}

int64_t DepthwisePart::partials_elements(const Target& /*target*/) const {
  return planes() * work_.rows * work_.columns * variant_.channels;
}

std::vector<Piece> DepthwisePart::results() const {
  Index first;
  Axes field;
  Shape real{problem.sizes[ConvProblem::kBatch], problem.params.groups, 1};
  for (size_t axis = 0; axis < problem.field_axes(); ++axis) {
    first.push_back(origin[problem.field(axis)]);
    field.push_back({field_dim(axis), extents[problem.field(axis)]});
    real.push_back(problem.sizes[problem.field(axis)]);
  }
  Shape padded = real;
  padded[kGroupDim] += variant_.channels;
  return view::slice({problem.partials, padded, {planes_with(first, field)}}, real,
                     Shape(real.size(), 0), Shape(real.size(), 1))
      .pieces;
}

void DepthwisePart::add_work(PartBuffers buffers, const PartSteps& steps) const {
  if (problem.operands != problem.partials) {
    buffers.input = widened(steps, buffers.input, input_elements(), steps.input_label);
    buffers.weights = widened(steps, buffers.weights, weight_elements(), steps.weights_label);
  }
  steps.program.keep_apart(buffers.input.variable, buffers.weights.variable);
  const int64_t pixel_bytes = variant_.channels * device_size_of(problem.partials);
  DepthwiseWork work = work_;
  for (int64_t plane = 0; plane < planes(); ++plane) {
    const int64_t block = plane / extents[ConvProblem::kBatch];
    work.input = buffers.input + plane * plane_pixels_ * pixel_bytes;
    work.weights = buffers.weights + block * problem.taps(extents) * pixel_bytes;
    work.bias = buffers.initial + block * pixel_bytes;
    work.output = buffers.partials + plane * work.rows * work.columns * pixel_bytes;
    steps.vertices.vertices.push_back(depthwise_vertex(steps.program, variant_, work));
  }
}

}  // namespace ipusim
