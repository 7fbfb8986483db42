#include "codegen/ops/conv/cost.h"

#include "codegen/ops/conv/depthwise_part.h"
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
constexpr int64_t kVertexBytes = 64;
constexpr int64_t kCodeBytesPerWave = 512;

/// To copy elements whose runs are `run` long.
int64_t copy_cycles(int64_t elements, int64_t size, int64_t run) {
  if (run * size % 4 != 0) return elements * kHalfCopyCycles;
  return elements * size * (run * size % 8 == 0 ? 1 : 2) / kCopyBytesPerCycle;
}

}  // namespace

CostModel::CostModel(const Target& target, const ConvProblem& problem, const ConvPlan& plan)
    : target_(target),
      problem_(problem),
      plan_(plan),
      barrier_(target.sync_cycles + 2 * (target.exchange_latency + target.multiplexer_lead)),
      size_(device_size_of(problem.operands)),
      partial_size_(device_size_of(problem.partials)) {
  if (plan.method != ConvMethod::Depthwise) timing_.emplace(target, plan.amp);
}

ConvCost CostModel::fetch(int64_t input_bytes, int64_t weight_bytes) const {
  // About half of an input arrives in runs too short to be received in place.
  return {.exchange = barrier_ + (input_bytes + weight_bytes) / target_.exchange_bytes_per_cycle,
          .transform = kVertexCycles + input_bytes / 2 / kCopyBytesPerCycle,
          .bytes = input_bytes + input_bytes / 2 + weight_bytes};
}

std::optional<ConvCost> CostModel::on_amp(const ConvDims& extents) const {
  const PartGeometry part(problem_, plan_, extents);
  const int64_t groups = part.groups();
  const int64_t partials = groups * part.outputs() * (part.pixels() + 1) * partial_size_;
  if (part.pixels() > amp_max_pixels(target_) || part.amp_input() * size_ > kAmpMaxGroupBytes ||
      partials > (target_.memory_end() - target_.interleaved_base) / 2) {
    return std::nullopt;
  }
  ConvCost cost =
      fetch(groups * part.received_input() * size_, groups * part.received_weights() * size_);
  if (plan_.method == ConvMethod::Expanded) {
    const int64_t expanded = groups * (part.amp_input() + part.amp_weights());
    const int64_t copies = copy_cycles(expanded, size_, extents[problem_.in_channels()]);
    cost.transform += 4 * kVertexCycles + copies;
    cost.bytes += expanded * size_;
  }
  if (plan_.amp.output_block < 16 && problem_.sizes[problem_.out_channels()] >= 16) {
    // The next convolution wants blocks of 16 channels, and will have to make them.
    cost.transform += 2 * partials / partial_size_ * size_ / kCopyBytesPerCycle;
  }
  cost.compute = timing_->cycles(groups * part.output_sets() * part.window_count(), part.pixels());
  cost.bytes += partials * ceil_div(problem_.summed(plan_.splits), plan_.tiles);
  return cost;
}

std::optional<ConvCost> CostModel::on_vector_unit(const ConvDims& extents) const {
  const DepthwisePart part(problem_, plan_, 0, {}, extents);
  if (problem_.summed(plan_.splits) > 1 || !can_run(target_, part.variant(), part.work())) {
    return std::nullopt;
  }
  ConvCost cost = fetch(part.input_elements() * size_, part.weight_elements() * size_);
  if (size_ != partial_size_) {
    const int64_t widened = part.input_elements() + part.weight_elements();
    cost.transform += 2 * kVertexCycles + widened;
    cost.bytes += widened * partial_size_;
  }
  cost.compute = part.planes() * estimate_cycles(target_, part.variant(), part.work());
  cost.bytes += part.partials_elements(target_) * partial_size_ + part.planes() * kVertexBytes;
  return cost;
}

std::optional<ConvCost> CostModel::estimate(const ConvDims& extents) const {
  const std::optional<ConvCost> cost = timing_ ? on_amp(extents) : on_vector_unit(extents);
  if (!cost) return std::nullopt;
  const int64_t results = ConvProblem::product(extents) / problem_.summed(extents);
  int64_t reduction = kVertexCycles + results + results * partial_size_ / kCopyBytesPerCycle;
  int64_t share = results;
  for (int64_t left = problem_.summed(plan_.splits); left > 1; left = ceil_div(left, kFanIn)) {
    const int64_t fan_in = std::min(left, kFanIn);
    reduction += barrier_ + 3 * kVertexCycles + fan_in * kMessageCycles +
                 share * partial_size_ / target_.exchange_bytes_per_cycle + share;
    share /= fan_in;
  }
  const int64_t waves = plan_.waves();
  return ConvCost{cost->exchange * waves, cost->transform * waves, cost->compute * waves,
                  reduction * waves,
                  cost->bytes + results * partial_size_ + (waves - 1) * kCodeBytesPerWave};
}

}  // namespace ipusim
