#include "codegen/ops/conv/depthwise_part.h"

#include <numeric>

#include "codegen/layout/move_cost.h"
#include "codegen/layout/views.h"
#include "codegen/ops/elementwise/kernel.h"
#include "support/arithmetic.h"

namespace ipusim {
namespace {

constexpr int64_t kVertexBytes = 256;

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
  const bool is_update = problem.params.options.pass == ConvPass::TrainingUpdate;
  return problem.sizes[is_update ? ConvProblem::kBatch : problem.in_channels()] == 1 &&
         problem.sizes[problem.out_channels()] == 1 && problem.params.groups > 1 &&
         problem.field_axes() >= 1 && problem.field_axes() <= 2;
}

DepthwisePart::Reach DepthwisePart::reach(size_t axis) const {
  const prim::ConvParams& params = problem.params;
  const InputSpan span = problem.input_span(axis, extents);
  const int64_t first = origin[problem.field(axis)] * params.strides[axis] +
                        origin[problem.kernel(axis)] * params.dilations[axis];
  const int64_t gap = params.input_dilations[axis];
  if (gap == 1) return {first, span};
  const int64_t start = params.pad_lower[axis] - round_down(params.pad_lower[axis] - first, gap);
  const int64_t last = first + (span.length - 1) * span.step;
  return {start, {gap, std::max<int64_t>(last - start, 0) / gap + 1}};
}

std::vector<DepthwisePart::Phase> DepthwisePart::phases() const {
  const prim::ConvParams& params = problem.params;
  std::vector<Phase> phases{
      {{problem.partials, block(), has_bias(), plan.stored_sums(problem) != problem.partials}}};
  int64_t input_pitch = 1;
  int64_t weight_pitch = 1;
  int64_t output_pitch = 1;
  for (size_t axis = problem.field_axes(); axis-- > 0;) {
    const auto [first, span] = reach(axis);
    const int64_t stride = params.strides[axis];
    const int64_t dilation = params.dilations[axis];
    const int64_t gap = params.input_dilations[axis];
    const int64_t outputs = extents[problem.field(axis)];
    const int64_t taps = extents[problem.kernel(axis)];
    const int64_t period = gap / std::gcd(gap, stride);
    const int64_t tap_period = gap / std::gcd(gap, dilation);
    std::vector<Phase> finer;
    for (int64_t output = 0; output < std::min(period, outputs); ++output) {
      const int64_t start = (origin[problem.field(axis)] + output) * stride +
                            origin[problem.kernel(axis)] * dilation - first;
      int64_t tap = 0;
      while (tap < taps && (start + tap * dilation) % gap != 0) ++tap;
      for (Phase phase : phases) {
        Loops& pixels = phase.work.pixels;
        pixels.insert(pixels.begin(),
                      {ceil_div(outputs - output, period),
                       period * stride / span.step * input_pitch, period * output_pitch});
        phase.work.taps.insert(
            phase.work.taps.begin(),
            {ceil_div(taps - tap, tap_period), tap_period * dilation / span.step * input_pitch,
             tap_period * weight_pitch});
        phase.output += output * output_pitch;
        if (tap < taps) {
          phase.input += (start + tap * dilation) / span.step * input_pitch;
          phase.weights += tap * weight_pitch;
        }
        finer.push_back(std::move(phase));
      }
    }
    phases = std::move(finer);
    input_pitch *= span.length;
    weight_pitch *= taps;
    output_pitch *= outputs;
  }
  const int64_t planes = extents[problem.in_channels()];
  for (Phase& phase : phases) {
    DepthwiseWork& work = phase.work;
    work.taps.insert(work.taps.begin(), {planes, input_pitch, weight_pitch});
    work.pixels.insert(work.pixels.begin(),
                       {extents[ConvProblem::kBatch], planes * input_pitch, output_pitch});
  }
  return phases;
}

Piece DepthwisePart::in_blocks(Piece piece, int32_t group_dim) const {
  piece.axes.insert(piece.axes.begin(), {group_dim, blocks(), block()});
  piece.axes.push_back({group_dim, block()});
  assign_strides(piece);
  return piece;
}

Piece DepthwisePart::input() const {
  const size_t inputs = problem.in_channels();
  Piece piece{.origin = {origin[ConvProblem::kBatch], origin[ConvProblem::kGroups], origin[inputs]},
              .axes = {{kBatchDim, extents[ConvProblem::kBatch]}, {kChannelDim, extents[inputs]}}};
  for (size_t axis = 0; axis < problem.field_axes(); ++axis) {
    const auto [first, span] = reach(axis);
    piece.origin.push_back(first);
    piece.axes.push_back({field_dim(axis), span.length, span.step});
  }
  return in_blocks(std::move(piece), kGroupDim);
}

Piece DepthwisePart::weights() const {
  const size_t inputs = problem.in_channels();
  Piece piece{.origin = {origin[ConvProblem::kGroups], 0, origin[inputs]},
              .axes = {{kWeightInDim, extents[inputs]}}};
  for (size_t axis = 0; axis < problem.field_axes(); ++axis) {
    piece.origin.push_back(origin[problem.kernel(axis)]);
    piece.axes.push_back({field_dim(axis), extents[problem.kernel(axis)]});
  }
  return in_blocks(std::move(piece), kWeightGroupDim);
}

int64_t DepthwisePart::partials_elements(const Target& /*target*/) const {
  return ConvProblem::product(extents) / problem.summed(extents);
}

std::vector<Piece> DepthwisePart::results() const {
  Piece piece{.origin = {origin[ConvProblem::kBatch], origin[ConvProblem::kGroups], 0},
              .axes = {{kBatchDim, extents[ConvProblem::kBatch]}}};
  Shape real{problem.sizes[ConvProblem::kBatch], problem.params.groups, 1};
  for (size_t axis = 0; axis < problem.field_axes(); ++axis) {
    piece.origin.push_back(origin[problem.field(axis)]);
    piece.axes.push_back({field_dim(axis), extents[problem.field(axis)]});
    real.push_back(problem.sizes[problem.field(axis)]);
  }
  Shape padded = real;
  padded[kGroupDim] += block();
  return view::slice({problem.partials, padded, {in_blocks(std::move(piece), kGroupDim)}}, real,
                     Shape(real.size(), 0), Shape(real.size(), 1))
      .pieces;
}

void DepthwisePart::add_work(PartBuffers buffers, const PartSteps& steps) const {
  const int64_t inputs = input().elements();
  const int64_t taps = weights().elements();
  if (problem.operands != problem.partials) {
    buffers.input = widened(steps, buffers.input, inputs, steps.input_label);
    buffers.weights = widened(steps, buffers.weights, taps, steps.weights_label);
  }
  steps.program.keep_apart(buffers.input.variable, buffers.weights.variable);
  const int64_t outputs = partials_elements(steps.program.target);
  for (Phase& phase : phases()) {
    for (int64_t i = 0; i < blocks(); ++i) {
      const auto place = [&](Address start, int64_t elements, int64_t pixel) {
        return start +
               (elements / blocks() * i + pixel * block()) * device_size_of(problem.partials);
      };
      phase.work.input = place(buffers.input, inputs, phase.input);
      phase.work.weights = place(buffers.weights, taps, phase.weights);
      phase.work.bias = place(buffers.initial, initial_elements(), 0);
      phase.work.output = buffers.partials + (outputs / blocks() * i + phase.output * block()) *
                                                 device_size_of(plan.stored_sums(problem));
      steps.vertices.vertices.push_back(depthwise_vertex(steps.program, phase.work));
    }
  }
}

bool DepthwisePart::add_cost(const Target& target, ConvCost& cost) const {
  // What holds for the largest part then holds for all the others.
  const bool skips_taps = std::ranges::max(problem.params.input_dilations) > 1;
  if (skips_taps && extents[problem.in_channels()] > 1) return false;
  if (problem.summed(extents) > (skips_taps ? kMostUnrolledTaps : target.max_repeat)) return false;
  for (const Phase& phase : phases()) {
    cost.compute += blocks() * estimate_cycles(target, phase.work);
    cost.bytes += blocks() * kVertexBytes;
  }
  const int64_t size = device_size_of(problem.operands);
  const int64_t partial_size = device_size_of(problem.partials);
  MoveCost fetch;
  for (const Side side : kSides) {
    Piece wanted = side == kInputSide ? input() : weights();
    const int64_t elements = wanted.elements();
    const int64_t distinct = ceil_div(plan.tiles_used(), plan.sharers(problem, side));
    const MoveCost move = estimate_move(target, problem.lies[side], {&wanted, 1}, distinct, size);
    fetch = fetch + move;
    cost.bytes += elements * size * (move.unpack > 0 ? 2 : 1);
    if (size == partial_size) continue;
    cost.transform += kVertexCycles + elements * 3 / 4;
    cost.bytes += elements * partial_size;
  }
  cost.exchange += fetch.exchange_cycles(target);
  cost.transform += fetch.copy_cycles();
  cost.bytes += partials_elements(target) * device_size_of(plan.stored_sums(problem));
  return true;
}

}  // namespace ipusim
