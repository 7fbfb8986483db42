#include "codegen/ops/conv/cost.h"

#include <algorithm>

#include "codegen/codelets/wide_sum.h"
#include "codegen/layout/chunks.h"
#include "codegen/layout/overlap.h"
#include "codegen/ops/conv/depthwise_part.h"
#include "codegen/ops/conv/expansion.h"
#include "codegen/ops/conv/geometry.h"
#include "codegen/ops/partials.h"
#include "support/arithmetic.h"

namespace ipusim {
namespace {

/// Each message takes code that stays in tile memory, and time to compile.
constexpr int64_t kMessageCharge = 8;

constexpr int64_t kVertexBytes = 64;
constexpr int64_t kCodeBytesPerWave = 512;

int64_t total_elements(const std::vector<Piece>& pieces) {
  int64_t total = 0;
  for (const Piece& piece : pieces) total += piece.elements();
  return total;
}

}  // namespace

CostModel::CostModel(const Target& target, const ConvProblem& problem, ConvPlan& plan)
    : target_(target),
      problem_(problem),
      plan_(plan),
      size_(device_size_of(problem.operands)),
      partial_size_(device_size_of(problem.partials)) {
  if (plan.method != ConvMethod::Depthwise) timing_.emplace(target, plan.amp);
}

int64_t CostModel::least_cycles(ConvDims extents, int64_t ways) const {
  if (!timing_) return 0;
  std::fill(extents.data() + problem_.in_channels(), extents.data() + extents.size(), 1);
  const PartGeometry part(problem_, plan_, extents);
  const int64_t inputs = plan_.amp.form->inputs;
  const int64_t windows = ceil_div(problem_.summed(problem_.sizes), inputs);
  // An operand that lies as wanted, or slides, may cost next to nothing to fetch.
  int64_t rows = 0;
  if (!lies_as_wanted(kWeightSide)) rows += part.elements(kWeightSide) / inputs;
  if (plan_.method == ConvMethod::Expanded) rows += part.elements(kInputSide) / inputs;
  const auto cycles = [&](int64_t some) {
    return timing_->cycles(part.groups() * part.sets() * some, part.streamed_rows()) +
           part.groups() * rows * some * inputs * size_ / (2 * target_.exchange_bytes_per_cycle);
  };
  const int64_t results = ConvProblem::product(extents);
  const int64_t sum =
      results * partial_size_ / (2 * target_.exchange_bytes_per_cycle) + results / 4;
  return later_cycles(results / ways) +
         std::min(cycles(windows), cycles(ceil_div(windows, ways)) + sum);
}

bool CostModel::lies_as_wanted(Side side) const {
  return problem_.lies[side].is_free && plan_.can_place_as_wanted(problem_, side);
}

CostModel::Feed CostModel::feed(const PartGeometry& part, const ConvDims& extents, Side side,
                                bool staged) const {
  const Lie& lie = problem_.lies[side];
  const int64_t sharers = plan_.sharers(problem_, side);
  const int64_t block_bytes = part.groups() * part.elements(side) * size_;
  int64_t blocks = ceil_div(plan_.tiles_used(), sharers);
  Feed feed;
  if (staged || lies_as_wanted(side)) {
    feed.fetch.receive = sharers > 1 ? block_bytes / target_.exchange_bytes_per_cycle : 0;
    feed.fetch.messages = std::min(sharers - 1, block_bytes / kSmallestChunkBytes);
    if (!staged) return feed;
  }

  const ConvDims origin(extents.size(), 0);
  std::vector<Piece> made = part.operand_pieces(side, origin);
  const int64_t whole = total_elements(made);
  if (staged) {
    const int64_t holders = sharers / std::ssize(made);
    Piece chunk = largest_chunk(made[0], chunk_count(made[0].elements() * size_, holders));
    // The first chunk lines up with everything, and so is not typical.
    const auto windows = std::ranges::find(made[0].axes, kChannelDim, &Axis::dim);
    const int64_t some = chunk.axes[windows - made[0].axes.begin()].count;
    chunk.origin[kChannelDim] += (windows->count - some) / 2 * windows->step;
    made.assign(ceil_div(std::ssize(made), sharers), chunk);
    made[0] = densified(chunk);
    blocks = blocks * whole / total_elements(made);
    feed.bytes = total_elements(made) * size_;
  }
  if (plan_.method == ConvMethod::Expanded) {
    Expansion expansion = plan_expansion(problem_, side, origin, extents, made[0]);
    for (Piece& piece : expansion.matrix) {
      piece.variable = 0;
      feed.expand += estimate_copy(target_, piece, made[0], size_);
    }
    for (const Piece& zeros : expansion.zeros) {
      feed.expand += estimate_copy(target_, zeros, made[0], size_);
    }
    made = std::move(expansion.received);
    feed.bytes += total_elements(made) * size_;
  }
  MoveCost move = estimate_move(target_, lie, made, blocks, size_);
  if (move.unpack > 0) feed.bytes += total_elements(made) * size_;
  // Multicasts to overlapping sets of tiles are hard to fit together.
  if (!staged && sharers > 1) move.receive += move.receive / 4;
  (staged || plan_.method == ConvMethod::Expanded ? feed.stage : feed.fetch) = move;
  return feed;
}

void CostModel::choose_feeds(const PartGeometry& part, const ConvDims& extents) {
  const bool is_one_wave = plan_.waves() == 1;
  std::array<boost::container::small_vector<Feed, 2>, 2> feeds;
  for (const Side side : kSides) {
    feeds[side].push_back(feed(part, extents, side, false));
    if (is_one_wave && plan_.sharers(problem_, side) > 1 && !lies_as_wanted(side)) {
      feeds[side].push_back(feed(part, extents, side, true));
    }
  }
  const ConvCost base = plan_.cost;
  plan_.cost.exchange = INT64_MAX / 2;
  for (size_t x = 0; x < feeds[kInputSide].size(); ++x) {
    for (size_t w = 0; w < feeds[kWeightSide].size(); ++w) {
      std::array chosen{feeds[kInputSide][x], feeds[kWeightSide][w]};
      const auto saving = [&](Side side) {
        const bool can_pair = is_one_wave && plan_.sharers(problem_, side) % 2 == 0;
        return can_pair ? chosen[side].fetch.receive / 2 : 0;
      };
      const Side paired = std::ranges::max(kSides, {}, saving);
      const int64_t saved = saving(paired);
      chosen[paired].fetch.receive -= saved;
      const MoveCost stage = chosen[0].stage + chosen[1].stage;
      const MoveCost fetch = chosen[0].fetch + chosen[1].fetch;
      const int64_t expand = chosen[0].expand + chosen[1].expand;
      ConvCost cost = base;
      cost.exchange = stage.exchange_cycles(target_) + fetch.exchange_cycles(target_);
      cost.transform =
          stage.copy_cycles() + fetch.copy_cycles() + (expand > 0 ? kVertexCycles + expand : 0);
      cost.bytes += chosen[0].bytes + chosen[1].bytes;
      cost.afterwards += (stage.messages + fetch.messages) * kMessageCharge;
      if (cost.weight() >= plan_.cost.weight()) continue;
      plan_.cost = cost;
      plan_.staged = {x == 1, w == 1};
      plan_.paired = saved > 0 ? std::optional(paired) : std::nullopt;
    }
  }
}

bool CostModel::on_amp(const ConvDims& extents, int64_t most_cycles, int64_t most_bytes) {
  const PartGeometry part(problem_, plan_, extents);
  const int64_t groups = part.groups();
  const int64_t rows = part.streamed_rows();
  const int64_t partials = groups * part.loaded_rows() * (rows + 1) * partial_size_;
  if (rows > amp_max_pixels(target_) ||
      part.elements(plan_.streamed_side()) * size_ > kAmpMaxGroupBytes ||
      partials > (target_.memory_end() - target_.interleaved_base) / 2) {
    return false;
  }
  ConvCost& cost = plan_.cost;
  cost.compute = timing_->cycles(groups * part.sets() * part.window_count(), rows);
  cost.bytes += partials * ceil_div(problem_.summed(plan_.splits), plan_.tiles);
  std::array<int64_t, 2> fetched{};
  for (const Side side : kSides) {
    const int64_t bytes = groups * part.elements(side) * size_;
    cost.bytes += bytes;
    if (!lies_as_wanted(side) || plan_.sharers(problem_, side) > 1) fetched[side] = bytes;
  }
  // Pairs of tiles can hear one operand at twice the rate. A window is fetched less than it is
  // read.
  int64_t least_fetched = fetched[0] + fetched[1] - std::max(fetched[0], fetched[1]) / 2;
  if (plan_.method == ConvMethod::Expanded) least_fetched = (fetched[0] + fetched[1]) / 2;
  const auto is_hopeless = [&] {
    const int64_t least = cost.weight() + least_fetched / target_.exchange_bytes_per_cycle;
    return least * plan_.waves() > most_cycles;
  };
  if (cost.bytes > most_bytes || is_hopeless()) return false;
  cost.reduction = reduction_cycles(part.output_pieces(ConvDims(extents.size(), 0)).front());
  if (is_hopeless()) return false;
  choose_feeds(part, extents);
  return true;
}

bool CostModel::on_vector_unit(const ConvDims& extents) {
  const DepthwisePart part(problem_, plan_, 0, ConvDims(extents.size(), 0), extents);
  return part.add_cost(target_, plan_.cost);
}

int64_t CostModel::rounding_cycles(const Piece& results) const {
  if (plan_.stored_sums(problem_) == problem_.result) {
    if (results.elements() == results.end_offset()) return 0;
    Piece held = results;
    held.variable = 0;
    return kVertexCycles + estimate_copy(target_, held, densified(results), partial_size_);
  }
  Loops loops;
  for (const Axis& axis : results.axes) loops.push_back({axis.count, axis.stride, axis.stride});
  merge_loops(loops);
  WideSum rounding{.columns = loops.empty() ? 1 : loops.back().count};
  if (loops.size() > 1) rounding.runs = loops[loops.size() - 2].count;
  return results.elements() / (rounding.runs * rounding.columns) * rounding.cycles(target_);
}

int64_t CostModel::reduction_cycles(const Piece& results) const {
  const int64_t elements = results.elements();
  const int64_t tiles = problem_.summed(plan_.splits);
  if (tiles == 1) return rounding_cycles(results);
  Piece region = results;
  region.axes.emplace_back();
  int64_t cycles = 0;
  int64_t held = elements;
  DType input = problem_.partials;
  for (int64_t left = tiles; left > 1; input = DType::F32) {
    const int64_t batches = ceil_div(left, kPartialsFanIn);
    const int64_t rows = ceil_div(left, batches);
    const int64_t ways = std::min(tiles / batches, elements / kSmallestPartialsShare);
    const int64_t share = largest_chunk(region, ways).elements();
    const int64_t size = device_size_of(input);
    // A tile copies its own row.
    const MoveCost gather{
        .send = (held - share / 2) * size / target_.exchange_bytes_per_cycle,
        .receive = (rows - 1) * (share * size / target_.exchange_bytes_per_cycle + 2),
        .unpack = 1 + share * size / 8};
    const WideSum sum{input, batches > 1 ? DType::F32 : problem_.result, rows, share};
    cycles += gather.exchange_cycles(target_) + gather.copy_cycles() + sum.cycles(target_);
    left = batches;
    held = share;
  }
  return cycles;
}

/// The next convolution wants blocks of 16 channels. A gradient should lie as its weights do.
int64_t CostModel::later_cycles(int64_t results) const {
  if (!timing_ || !problem_.result_layout_matters) return 0;
  const bool wants_swapped = problem_.params.options.pass == ConvPass::TrainingUpdate &&
                             inner_dim(problem_.lies[kInputSide]) == kBatchDim;
  const int64_t size = device_size_of(problem_.result);
  // A word takes a slot to copy in short runs, and about two to transpose.
  const int64_t words = results * size / 4;
  if (plan_.swapped != wants_swapped) return 2 * words;
  return plan_.amp.output_block < kChannelBlock ? words : 0;
}

bool CostModel::complete_plan(const ConvDims& extents, int64_t most_cycles, int64_t most_bytes) {
  const int64_t results = ConvProblem::product(extents) / problem_.summed(extents);
  const int64_t waves = plan_.waves();
  const int64_t sums = problem_.summed(plan_.splits);
  ConvCost& cost = plan_.cost;
  // The reduction starts as a bound, which is all that most plans need.
  cost = {
      .reduction = sums > 1 ? results * partial_size_ / (2 * target_.exchange_bytes_per_cycle) : 0,
      .bytes = results * partial_size_ + (waves - 1) * kCodeBytesPerWave,
      .afterwards =
          later_cycles(results / sums) + std::min(sums - 1, kPartialsFanIn) * kMessageCharge};
  if (!timing_) cost.reduction = reduction_cycles(box({0}, {results}));
  if (!(timing_ ? on_amp(extents, most_cycles, most_bytes) : on_vector_unit(extents))) return false;
  for (int64_t* part :
       {&cost.exchange, &cost.transform, &cost.compute, &cost.reduction, &cost.afterwards}) {
    *part *= waves;
  }
  return true;
}

}  // namespace ipusim
