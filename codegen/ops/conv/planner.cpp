#include "codegen/ops/conv/planner.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <tuple>

#include "codegen/ops/conv/cost.h"
#include "codegen/ops/conv/depthwise_part.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim {
namespace {

constexpr int64_t kMaxWaves = 256;
/// Copies are quickest in runs of this many halves.
constexpr int64_t kQuickRun = 4;

enum class Goal : uint8_t { FewestCycles, FewestTiles, LeastMemory };

struct Limits {
  Goal goal = Goal::FewestCycles;
  int64_t tiles = 1;
  int64_t waves = 1;
  int64_t bytes = INT64_MAX;
  int64_t cycles = INT64_MAX;
};

/// Tries the ways to cut each loop, depth first.
class Search {
 public:
  Search(const Target& target, const ConvProblem& problem, const Limits& limits)
      : target_(target), problem_(problem), limits_(limits), extents_(problem.sizes) {}

  std::optional<ConvPlan> run() {
    if (DepthwisePart::suits(problem_)) try_depthwise();
    const AmpInstruction& form = amp_form(target_, problem_.operands, problem_.partials);
    const int64_t inputs = problem_.sizes[problem_.in_channels()];
    const bool wide = problem_.params.options.use_128_bit_conv_unit_load;
    const int input_block = inputs % kChannelBlock == 0 ? kChannelBlock : form.inputs;
    const bool has_taps = problem_.taps(problem_.sizes) > 1;
    const bool is_product = problem_.is_pointwise() &&
                            ConvProblem::product(problem_.sizes, problem_.field(0)) ==
                                ConvProblem::product(problem_.sizes, problem_.out_channels());
    const bool is_update = problem_.params.options.pass == ConvPass::TrainingUpdate;
    for (int block = kChannelBlock; block >= form.outputs; block /= 2) {
      const AmpVariant sliding{&form, input_block, block, wide};
      const AmpVariant matrices{&form, form.inputs, block, wide};
      const int64_t grain = std::gcd(inputs, kQuickRun);
      if (has_taps && is_update) try_amp(ConvMethod::Expanded, matrices, grain, true);
      try_amp(ConvMethod::Sliding, sliding, input_block);
      if (has_taps) try_amp(ConvMethod::Expanded, matrices, grain);
      if (has_taps && inputs > 1 && grain < kQuickRun)
        try_amp(ConvMethod::Expanded, matrices, kQuickRun);
      if (is_product) try_amp(ConvMethod::Sliding, matrices, form.inputs, true);
    }
    return best_;
  }

 private:
  void start(ConvMethod method, const AmpVariant& amp) {
    const ConvDims ones(problem_.sizes.size(), 1);
    plan_ = {.method = method, .amp = amp, .grains = ones, .splits = ones, .tiles = limits_.tiles};
    costs_.emplace(target_, problem_, plan_);
  }

  void try_depthwise() {
    const int64_t lanes = 8 / device_size_of(problem_.partials);
    const auto groups = std::bit_ceil(static_cast<uint64_t>(problem_.params.groups));
    start(ConvMethod::Depthwise, {});
    plan_.grains[ConvProblem::kGroups] =
        std::clamp<int64_t>(static_cast<int64_t>(groups), lanes, kChannelBlock);
    try_cuts(1.0 / static_cast<double>(lanes));
  }

  void try_amp(ConvMethod method, const AmpVariant& amp, int64_t input_grain,
               bool swapped = false) {
    start(method, amp);
    const bool expands = method == ConvMethod::Expanded;
    plan_.swapped = swapped;
    // A sliding run then skips no rows between one image and the next.
    plan_.batch_inside = swapped || (expands ? inner_dim(problem_.lies[kInputSide]) == kBatchDim
                                             : problem_.taps(problem_.sizes) > 1);
    plan_.grains[problem_.in_channels()] = input_grain;
    if (expands) {
      const size_t columns = problem_.sizes.size() - 1;
      plan_.grains[columns] = std::gcd(problem_.sizes[columns], kQuickRun / input_grain);
    }
    plan_.grains[swapped ? ConvProblem::kBatch : problem_.out_channels()] = amp.output_block;
    // Rows that lie side by side are cut only between whole 64-bit words.
    const Side streamed = plan_.streamed_side();
    if (inner_dim(problem_.lies[streamed]) == row_dim(streamed)) {
      const size_t rows = swapped ? problem_.out_channels() : ConvProblem::kBatch;
      plan_.grains[rows] = std::gcd(problem_.sizes[rows], kQuickRun);
    }
    try_cuts(static_cast<double>(amp.form->phases) / (amp.form->inputs * amp.form->outputs));
  }

  void try_cuts(double cycles_per_multiplication) {
    double work = cycles_per_multiplication;
    for (size_t loop = 0; loop < extents_.size(); ++loop) {
      work *= static_cast<double>(round_up(problem_.sizes[loop], plan_.grains[loop]));
    }
    cut(0, 1, work);
  }

  /// `work` is the cycles of one part's multiplications, if no later loop were cut.
  void cut(size_t loop, int64_t parts, double work) {
    if (loop == extents_.size()) {
      consider();
      return;
    }
    const int64_t room = limits_.tiles * limits_.waves / parts;
    const int64_t helpers = std::min(parts * room, limits_.tiles);
    if (is_hopeless(parts, work * static_cast<double>(parts) / static_cast<double>(helpers)))
      return;
    if (loop == problem_.in_channels() &&
        is_hopeless(parts, static_cast<double>(costs_->least_cycles(extents_, room)))) {
      return;
    }
    const int64_t grains = ceil_div(problem_.sizes[loop], plan_.grains[loop]);
    // Each candidate gives larger parts than the one before. Many small steps differ little.
    const int64_t fineness = limits_.waves > 1 ? 1 : problem_.field_axes() == 0 ? 24 : 8;
    const auto try_split = [&](int64_t split) {
      const int64_t largest = ceil_div(grains, split);
      plan_.splits[loop] = split;
      extents_[loop] = largest * plan_.grains[loop];
      cut(loop + 1, parts * split,
          work * static_cast<double>(largest) / static_cast<double>(grains));
    };
    // An even number of sharers can be whole pairs of tiles.
    const bool may_pair =
        limits_.waves == 1 && (loop == problem_.out_channels() ||
                               (loop == ConvProblem::kBatch && problem_.field_axes() == 0));
    int64_t previous = 0;
    for (int64_t each = ceil_div(grains, std::min(grains, room));;
         each = std::min(grains, each + std::max<int64_t>(1, each / fineness))) {
      const int64_t split = ceil_div(grains, each);
      if (split != previous) {
        if (may_pair && split % 2 == 1 && split < std::min(grains, room) && split + 1 != previous) {
          try_split(split + 1);
        }
        try_split(previous = split);
      }
      if (split == 1) break;
    }
  }

  bool is_hopeless(int64_t parts, double least_cycles) const {
    if (least_cycles > static_cast<double>(limits_.cycles)) return true;
    if (!best_ || limits_.goal == Goal::LeastMemory) return false;
    if (limits_.goal == Goal::FewestTiles) return parts > best_->parts();
    return least_cycles > static_cast<double>(best_->cost.weight());
  }

  auto rank(const ConvPlan& plan) const {
    const ConvCost& cost = plan.cost;
    if (limits_.goal == Goal::FewestTiles) return std::tuple(plan.parts(), cost.weight());
    if (limits_.goal == Goal::LeastMemory) return std::tuple(cost.bytes, cost.weight());
    return std::tuple(cost.weight(), plan.parts());
  }

  void consider() {
    const bool wants_speed = best_ && limits_.goal == Goal::FewestCycles;
    const int64_t bound = wants_speed ? best_->cost.weight() : limits_.cycles;
    const bool wants_room = best_ && limits_.goal == Goal::LeastMemory;
    if (!costs_->complete_plan(extents_, bound, wants_room ? best_->cost.bytes : limits_.bytes)) {
      return;
    }
    if (plan_.cost.bytes > limits_.bytes || plan_.cost.cycles() > limits_.cycles) return;
    if (!best_ || rank(plan_) < rank(*best_)) best_ = plan_;
  }

  const Target& target_;
  const ConvProblem& problem_;
  Limits limits_;
  ConvPlan plan_;
  ConvDims extents_;
  std::optional<CostModel> costs_;
  std::optional<ConvPlan> best_;
};

ConvPlan plan_in_waves(const Target& target, const ConvRequest& request, int64_t tiles) {
  const ConvProblem& problem = *request.problem;
  const auto smallest = Search(target, problem, {Goal::LeastMemory, tiles, kMaxWaves}).run();
  if (!smallest) {
    fail<OutOfMemoryError>(
        "the model does not fit: a convolution's partial sums do not fit in the {} bytes of "
        "interleaved memory on each of {} tiles\nhint: try more tiles or a smaller batch",
        target.memory_end() - target.interleaved_base, tiles);
  }
  // The limit may be out of reach. Then a little more than the least buys a far quicker plan.
  const int64_t bytes = std::max(request.memory_limit, smallest->cost.bytes * 9 / 8);
  return Search(target, problem, {Goal::FewestCycles, tiles, kMaxWaves, bytes})
      .run()
      .value_or(*smallest);
}

/// FNV-1a, which is the same on every host.
uint64_t fingerprint(const ConvProblem& problem) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const int64_t number : problem.signature()) {
    hash = (hash ^ static_cast<uint64_t>(number)) * 0x100000001B3;
  }
  return hash >> 16U;
}

/// Plans all start on their first tile, which fills it first. Dithering starts elsewhere.
void dither(const ConvProblem& problem, ConvPlan& plan) {
  if (!problem.params.options.enable_conv_dithering || plan.tiles == 1) return;
  const uint64_t hash = fingerprint(problem);
  plan.ascending = hash % 2 == 0;
  plan.start_tile = 1 + static_cast<int64_t>(hash / 2 % static_cast<uint64_t>(plan.tiles - 1));
  // Pairs of parts stay on pairs of tiles.
  if (plan.paired && plan.tiles > 3 && (plan.start_tile % 2 == 0) != plan.ascending) {
    plan.start_tile += plan.start_tile + 1 < plan.tiles ? 1 : -1;
  }
}

}  // namespace

ConvPlan plan_convolution(const Target& target, const ConvRequest& request, int64_t tiles,
                          int64_t cycle_limit) {
  const ConvProblem& problem = *request.problem;
  const int64_t bytes = request.memory_limit;
  std::optional<ConvPlan> plan;
  if (cycle_limit > 0) {
    plan = Search(target, problem, {Goal::FewestTiles, tiles, 1, bytes, cycle_limit}).run();
  }
  if (!plan) plan = Search(target, problem, {Goal::FewestCycles, tiles, 1, bytes}).run();
  if (!plan) plan = plan_in_waves(target, request, tiles);
  dither(problem, *plan);
  return *plan;
}

ConvPlan plan_again(const Target& target, const ConvProblem& problem, ConvPlan plan) {
  ConvDims extents = plan.grains;
  for (size_t loop = 0; loop < extents.size(); ++loop) {
    extents[loop] *= ceil_div(ceil_div(problem.sizes[loop], plan.grains[loop]), plan.splits[loop]);
  }
  ensure(CostModel(target, problem, plan).complete_plan(extents, INT64_MAX, INT64_MAX),
         "a cut that ran once can run again");
  dither(problem, plan);
  return plan;
}

std::vector<ConvPlan> plan_side_by_side(const Target& target,
                                        const std::vector<ConvRequest>& requests,
                                        const MultiConvOptions& options) {
  const int64_t count = std::ssize(requests);
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  const auto work = [&](size_t i) { return ConvProblem::product(requests[i].problem->sizes); };
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return work(a) > work(b); });

  // A small chip cannot hold back what was asked, so each gets an equal share at most.
  const int64_t asked = std::max<int64_t>(options.per_conv_reserved_tiles, 1);
  const int64_t reserved = asked < target.tiles / (count - 1.0) ? asked : target.tiles / count;
  std::vector<ConvPlan> plans(count);
  int64_t next_tile = 0;
  int64_t cycle_limit = 0;
  int64_t unplanned = count;
  for (const size_t index : order) {
    const int64_t tiles = target.tiles - next_tile - --unplanned * reserved;
    if (cycle_limit == 0) {
      const double slack = 1 + static_cast<double>(count - 1) * options.cycle_back_off;
      const int64_t fastest = plan_convolution(target, requests[index], tiles).cost.cycles();
      cycle_limit = static_cast<int64_t>(std::min(static_cast<double>(fastest) * slack, 1e18));
    }
    ConvPlan& plan = plans[index] = plan_convolution(target, requests[index], tiles, cycle_limit);
    plan.first_tile = next_tile;
    if (unplanned > 0) plan.tiles = std::min(tiles, round_up(plan.tiles_used(), 2));
    dither(*requests[index].problem, plan);
    next_tile += plan.tiles;
  }
  return plans;
}

}  // namespace ipusim
