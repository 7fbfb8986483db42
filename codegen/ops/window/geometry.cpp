#include "codegen/ops/window/geometry.h"

#include <algorithm>

#include "graph/shapes.h"
#include "support/arithmetic.h"

namespace ipusim::window {
namespace {

/// Outputs along one axis that have the same taps. When spreading, those are a stride apart.
struct Phase {
  int64_t first = 0;  ///< within the block
  CopyLoop positions;
  std::vector<Tap> taps;  ///< offsets are within the reach
};

Span reach_of(const Problem& problem, size_t axis, Span outputs) {
  const prim::Window& window = problem.window;
  const int64_t stride = window.strides[axis];
  const int64_t span = dilated_size(window.kernel[axis], window.dilations[axis]);
  if (!problem.spreads) {
    return {outputs.first * stride - window.pad_lower[axis], (outputs.count - 1) * stride + span};
  }
  const int64_t padded = outputs.first + window.pad_lower[axis];
  const int64_t last = (padded + outputs.count - 1) / stride;
  const int64_t first = std::min(floor_div(padded - span, stride) + 1, last);
  return {first, last - first + 1};
}

std::vector<Phase> phases_of(const Problem& problem, size_t axis, Span outputs) {
  const prim::Window& window = problem.window;
  const int64_t stride = window.strides[axis];
  const int64_t dilation = window.dilations[axis];
  if (!problem.spreads) {
    Phase phase{0, {outputs.count, stride, 1}};
    for (int64_t tap = 0; tap < window.kernel[axis]; ++tap)
      phase.taps.push_back({tap * dilation, tap});
    return {phase};
  }
  const int64_t first_window = reach_of(problem, axis, outputs).first;
  std::vector<Phase> phases;
  for (int64_t first = 0; first < std::min(stride, outputs.count); ++first) {
    Phase phase{first, {ceil_div(outputs.count - first, stride), 1, stride}};
    for (int64_t tap = 0; tap < window.kernel[axis]; ++tap) {
      const int64_t start = outputs.first + first + window.pad_lower[axis] - tap * dilation;
      if (start % stride == 0) phase.taps.push_back({start / stride - first_window, tap});
    }
    phases.push_back(std::move(phase));
  }
  return phases;
}

}  // namespace

Region whole(const Shape& shape) {
  Region region;
  for (const int64_t size : shape) region.push_back({0, size});
  return region;
}

Piece blocked(const Region& region, int64_t grain) {
  Piece piece{.origin = {region[0].first}, .axes = {{0, region[0].count / grain, grain}}};
  for (int32_t dim = 1; dim < std::ssize(region); ++dim) {
    piece.origin.push_back(region[dim].first);
    piece.axes.push_back({dim, region[dim].count});
  }
  piece.axes.push_back({0, grain});
  assign_strides(piece);
  return piece;
}

Region reach_of(const Problem& problem, Region outputs) {
  for (size_t axis = 0; axis < problem.axes(); ++axis) {
    outputs[axis + 1] = reach_of(problem, axis, outputs[axis + 1]);
  }
  return outputs;
}

std::vector<Pass> passes_of(const Problem& problem, const Region& outputs, int64_t grain) {
  const Axes from = blocked(reach_of(problem, outputs), grain).axes;
  const Axes to = blocked(outputs, grain).axes;
  std::vector<Pass> passes{{.items = {{to[0].count, from[0].stride, to[0].stride}}, .taps = {{}}}};
  for (size_t axis = 0; axis < problem.axes(); ++axis) {
    const int64_t from_pitch = from[axis + 1].stride;
    const int64_t to_pitch = to[axis + 1].stride;
    std::vector<Pass> finer;
    for (const Phase& phase : phases_of(problem, axis, outputs[axis + 1])) {
      for (const Pass& coarse : passes) {
        Pass& pass = finer.emplace_back(Pass{.output = coarse.output, .items = coarse.items});
        pass.output.offset += phase.first * to_pitch * device_size_of(problem.kernel.output);
        pass.items.push_back({phase.positions.count, phase.positions.from_stride * from_pitch,
                              phase.positions.to_stride * to_pitch});
        for (const Tap& outer : coarse.taps) {
          for (const Tap& tap : phase.taps) {
            pass.taps.push_back({outer.offset + tap.offset * from_pitch,
                                 outer.number * problem.window.kernel[axis] + tap.number});
          }
        }
      }
    }
    passes = std::move(finer);
  }
  const int64_t lanes = problem.kernel.lanes();
  for (Pass& pass : passes) pass.items.push_back({grain / lanes, lanes, lanes});
  return passes;
}

}  // namespace ipusim::window
