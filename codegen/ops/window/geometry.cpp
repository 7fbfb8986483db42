#include "codegen/ops/window/geometry.h"

#include <algorithm>
#include <limits>

#include "graph/shapes.h"
#include "support/arithmetic.h"

namespace ipusim::window {
namespace {

int64_t floor_div(int64_t x, int64_t divisor) { return x / divisor - (x % divisor < 0 ? 1 : 0); }

/// Tries every distinct block size along each axis, and gives the planes the tiles that remain.
class Planner {
 public:
  Planner(const Target& target, const Problem& problem) : target_(target), problem_(problem) {}

  Plan run() {
    constexpr int64_t kWidestGrain = 16;
    const int64_t lanes = problem_.kernel.lanes();
    for (int64_t grain = kWidestGrain; grain >= lanes; grain /= 2) {
      if (grain > lanes && problem_.channels % grain != 0) continue;
      trial_ = {grain, problem_.output};
      try_axis(0, target_.tiles);
    }
    return best_;
  }

 private:
  void try_axis(size_t axis, int64_t tiles) {
    if (axis == problem_.axes()) {
      trial_.block[0] = ceil_div(ceil_div(problem_.output[0], trial_.grain), tiles) * trial_.grain;
      if (const double cost = estimate(); cost < best_cost_) {
        best_cost_ = cost;
        best_ = trial_;
      }
      return;
    }
    const int64_t size = problem_.output[axis + 1];
    for (int64_t parts = 1; parts <= std::min(size, tiles); ++parts) {
      if (ceil_div(size, ceil_div(size, parts)) != parts) continue;
      trial_.block[axis + 1] = ceil_div(size, parts);
      try_axis(axis + 1, tiles / parts);
    }
  }

  /// In cycles. A grain narrower than the neighbours' must be packed and unpacked on both sides.
  double estimate() const {
    constexpr double kCyclesPerRow = 16;
    constexpr double kCyclesPerGrain = 8;
    constexpr double kCyclesPerVertex = 200;
    const Kernel& kernel = problem_.kernel;
    auto elements = static_cast<double>(trial_.block[0]);
    double row = 1;
    int64_t taps = 1;
    int64_t vertices = 1;
    for (size_t axis = 0; axis < problem_.axes(); ++axis) {
      const int64_t count = trial_.block[axis + 1];
      const int64_t period = problem_.spreads ? problem_.window.strides[axis] : 1;
      row = static_cast<double>(reach_of(problem_, axis, {0, count}).count);
      elements *= row;
      taps *= ceil_div(problem_.window.kernel[axis], period);
      vertices *= std::min(period, count);
    }
    const double grains = elements / static_cast<double>(trial_.grain);
    const double fetch =
        elements * device_size_of(kernel.input) / target_.exchange_bytes_per_cycle +
        grains * (kCyclesPerGrain + kCyclesPerRow / row);
    const int64_t items = element_count(trial_.block) / kernel.lanes();
    const int64_t issued = round_up(ceil_div(items, vertices), target_.workers) * vertices;
    return fetch * (kernel.is_masked ? 2 : 1) + kCyclesPerVertex * static_cast<double>(vertices) +
           static_cast<double>(issued) * static_cast<double>(kernel.slots_per_item(taps));
  }

  const Target& target_;
  const Problem& problem_;
  Plan trial_;
  Plan best_;
  double best_cost_ = std::numeric_limits<double>::infinity();
};

}  // namespace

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

Plan plan_windows(const Target& target, const Problem& problem) {
  return Planner(target, problem).run();
}

}  // namespace ipusim::window
