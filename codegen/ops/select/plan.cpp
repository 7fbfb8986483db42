#include "codegen/ops/select/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "codegen/ops/select/estimate.h"
#include "support/arithmetic.h"

namespace ipusim::selection {
namespace {

constexpr int64_t kLargestFanIn = 12;
constexpr int64_t kShortestSegment = 4;
/// Batches and chunks each have steps of their own, so their number is limited.
constexpr int64_t kMostPasses = 256;
/// A plan may exceed the op's share of memory for temporaries if it is this much faster.
constexpr double kWastePenalty = 2;
/// If no plan seems to fit, this much more than the smallest needs is as likely to.
constexpr double kMemoryDoubt = 1.05;

Split split_into(const Problem& problem, int64_t bands, int64_t patches) {
  const int64_t rows = ceil_div(problem.rows, bands);
  const int64_t columns = ceil_div(problem.columns, patches);
  return {ceil_div(problem.rows, rows), ceil_div(problem.columns, columns), rows, columns};
}

/// The widths of bands worth trying: those that fill the chip, and those that fill a tree.
std::set<int64_t> patch_counts(const Problem& problem, int64_t tiles) {
  std::set<int64_t> counts;
  for (int64_t bands = 1; bands <= std::min(problem.rows, tiles); ++bands) {
    counts.insert(std::min(tiles / bands, problem.columns));
  }
  for (int64_t count = 1; count <= std::min(tiles, problem.columns); count *= 2) {
    counts.insert(count);
  }
  return counts;
}

class Search {
 public:
  Search(const Problem& problem, const Target& target, const Situation& situation)
      : problem_(problem), target_(target), situation_(situation) {}

  /// Takes on less at once until some plan fits: first fewer rows, then fewer columns.
  void try_split(const Split& split, bool gathers) {
    bool merging_fits = problem_.is_median() && split.patches > 1;
    bool counting_fits = !problem_.is_median();
    for (int64_t passes = 1; passes <= kMostPasses; passes += ceil_div(passes, 2)) {
      Plan plan{.split = split, .gathers = gathers, .batch_rows = ceil_div(split.rows, passes)};
      plan.chunk_columns = ceil_div(split.columns, std::max<int64_t>(passes / split.rows, 1));
      merging_fits = merging_fits || try_merging(plan);
      counting_fits = counting_fits || try_counting(plan);
    }
  }

  const Plan& best() const { return *best_; }

 private:
  bool try_counting(Plan plan) {
    plan.method = Method::Counting;
    bool all_fit = true;
    for (int64_t segments = 1; segments <= target_.workers; ++segments) {
      plan.segment = ceil_div(plan.split.columns, segments);
      all_fit &= consider(plan);
    }
    return all_fit;
  }

  bool try_merging(Plan plan) {
    bool all_fit = true;
    for (int64_t segments = 1;; segments += segments < target_.workers ? 1 : segments) {
      plan.segment = ceil_div(plan.chunk_columns, segments);
      all_fit &= try_blocks(plan);
      if (plan.segment <= kShortestSegment) return all_fit;
    }
  }

  /// The chosen elements of a row may end on one tile, or on as many as they started on.
  bool try_blocks(Plan plan) {
    const int64_t ranked = problem_.ranked();
    const int64_t best_of_patch = std::min(ranked, plan.split.columns);
    bool any_fits = false;
    for (int64_t blocks = 1;; blocks *= 2) {
      // Chunks can only be merged into a run whose blocks all have a tile.
      const int64_t smallest =
          blocks <= plan.split.patches ? std::min(ranked, plan.chunk_columns) : best_of_patch;
      plan.block = std::max(ceil_div(ranked, blocks), smallest);
      plan.network_for_each_chunk = plan.block < best_of_patch;
      any_fits |= consider(plan);
      if (plan.block == smallest) return any_fits;
    }
  }

  bool fits(const Plan& plan) const { return plan.total_bytes <= situation_.total_bytes; }
  bool is_thrifty(const Plan& plan) const {
    return plan.temporary_bytes <= situation_.temporary_bytes;
  }

  bool beats(const Plan& plan, const Plan& other) const {
    if (fits(plan) != fits(other)) return fits(plan);
    if (!fits(plan)) return plan.total_bytes < other.total_bytes;
    const auto cost = [&](const Plan& p) { return p.cycles * (is_thrifty(p) ? 1 : kWastePenalty); };
    return cost(plan) < cost(other);
  }

  bool consider(Plan plan) {
    estimate(plan, problem_, target_);
    if (!best_ || beats(plan, *best_)) best_ = plan;
    return fits(plan) && is_thrifty(plan);
  }

  const Problem& problem_;
  const Target& target_;
  const Situation& situation_;
  std::optional<Plan> best_;
};

Plan best_plan(const Problem& problem, const Target& target, const Situation& situation) {
  Search search(problem, target, situation);
  if (situation.lies_as) search.try_split(*situation.lies_as, false);
  for (const int64_t patches : patch_counts(problem, target.tiles)) {
    search.try_split(split_into(problem, target.tiles / patches, patches), !situation.is_free);
  }
  return search.best();
}

}  // namespace

Plan choose_plan(const Problem& problem, const Target& target, Situation situation) {
  const Plan plan = best_plan(problem, target, situation);
  if (plan.total_bytes <= situation.total_bytes) return plan;
  situation.total_bytes = std::llround(kMemoryDoubt * static_cast<double>(plan.total_bytes));
  return best_plan(problem, target, situation);
}

std::string to_string(const Plan& plan) {
  const Split& split = plan.split;
  std::string text = fmt::format(
      "{} on {} x {} tiles, each with {} x {} elements{}, in segments of {}",
      plan.method == Method::Counting ? "counting" : "merging", split.bands, split.patches,
      split.rows, split.columns, plan.gathers ? " gathered" : "", plan.segment);
  if (plan.batch_rows < split.rows) text += fmt::format(", {} rows at a time", plan.batch_rows);
  if (plan.method == Method::Counting) return text;
  if (plan.chunk_columns < split.columns) {
    text += fmt::format(", {} columns at a time{}", plan.chunk_columns,
                        plan.network_for_each_chunk ? " through the network" : "");
  }
  return text + fmt::format(", keeping {} of a row", plan.block);
}

int64_t histogram_fan_in(int64_t patches) {
  const auto levels = [&](int64_t fan_in) {
    int count = 0;
    for (int64_t reach = 1; reach < patches; reach *= fan_in) ++count;
    return count;
  };
  int64_t fan_in = 2;
  while (levels(fan_in) > levels(kLargestFanIn)) ++fan_in;
  return fan_in;
}

}  // namespace ipusim::selection
