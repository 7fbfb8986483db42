#include "codegen/ops/conv/cost.h"

#include "codegen/ops/conv/geometry.h"
#include "support/arithmetic.h"

namespace ipusim {
namespace {

// Rough figures of the copy and reduction codelets.
constexpr int64_t kVertexCycles = 150;
constexpr int64_t kCopyBytesPerCycle = 4;
constexpr int64_t kHalfCopyCycles = 2;
constexpr int64_t kFanIn = 16;
constexpr int64_t kMessageCycles = 4;
constexpr int64_t kCodeBytesPerWave = 512;

/// To copy elements whose runs are `run` long.
int64_t copy_cycles(int64_t elements, int64_t size, int64_t run) {
  if (run * size % 4 != 0) return elements * kHalfCopyCycles;
  return elements * size * (run * size % 8 == 0 ? 1 : 2) / kCopyBytesPerCycle;
}

}  // namespace

std::optional<ConvCost> estimate(const Target& target, const ConvProblem& problem,
                                 const ConvPlan& plan, const AmpTiming& timing,
                                 const ConvDims& extents) {
  const PartGeometry part(problem, plan, extents);
  const int64_t size = device_size_of(problem.operands);
  if (part.pixels() > amp_max_pixels(target) || part.amp_input() * size > kAmpMaxGroupBytes) {
    return std::nullopt;
  }
  const int64_t groups = part.groups();
  const int64_t input = groups * part.received_input() * size;
  const int64_t weights = groups * part.received_weights() * size;
  const int64_t partial_size = device_size_of(problem.partials);
  const int64_t partials = groups * part.outputs() * (part.pixels() + 1) * partial_size;
  if (partials > (target.memory_end() - target.interleaved_base) / 2) return std::nullopt;
  const int64_t barrier =
      target.sync_cycles + 2 * (target.exchange_latency + target.multiplexer_lead);
  const int64_t rate = target.exchange_bytes_per_cycle;

  ConvCost cost;
  cost.exchange = barrier + (input + weights) / rate;
  // About half of an input arrives in runs too short to be received in place.
  cost.transform = kVertexCycles + input / 2 / kCopyBytesPerCycle;
  cost.bytes = input + input / 2 + weights;
  if (plan.method == ConvMethod::Expanded) {
    const int64_t expanded = groups * (part.amp_input() + part.amp_weights());
    const int64_t copies = copy_cycles(expanded, size, extents[problem.in_channels()]);
    cost.transform += 4 * kVertexCycles + copies;
    cost.bytes += expanded * size;
  }
  cost.compute = timing.cycles(groups * part.output_sets() * part.window_count(), part.pixels());

  const int64_t results = ConvProblem::product(extents) / problem.summed(extents);
  const int64_t sharers = problem.summed(plan.splits);
  cost.reduction = kVertexCycles + results + results * partial_size / kCopyBytesPerCycle;
  int64_t share = results;
  for (int64_t left = sharers; left > 1; left = ceil_div(left, kFanIn)) {
    const int64_t fan_in = std::min(left, kFanIn);
    cost.reduction +=
        barrier + 3 * kVertexCycles + fan_in * kMessageCycles + share * partial_size / rate + share;
    share /= fan_in;
  }
  if (plan.amp.output_block < 16 && problem.sizes[problem.out_channels()] >= 16) {
    // The next convolution wants blocks of 16 channels, and will have to make them.
    cost.transform += 2 * results * size / kCopyBytesPerCycle;
  }
  cost.bytes += partials * ceil_div(sharers, plan.tiles) + results * partial_size;

  const int64_t waves = plan.waves();
  return ConvCost{cost.exchange * waves, cost.transform * waves, cost.compute * waves,
                  cost.reduction * waves, cost.bytes + (waves - 1) * kCodeBytesPerWave};
}

}  // namespace ipusim
