#include "codegen/ops/select/estimate.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "codegen/ops/select/counting.h"
#include "codegen/ops/select/lists.h"
#include "codegen/ops/select/network.h"

namespace ipusim::selection {
namespace {

constexpr double kLaunchCycles = 30;
constexpr int64_t kCodeBytes = 2048;
constexpr int64_t kVertexBytes = 160;   // its state and its launch
constexpr int64_t kExchangeBytes = 64;  // one tile's instructions

/// Adds up the steps of one batch of rows.
struct Tally {
  /// `items` shared by the workers, each of which takes `slots`.
  void compute(int64_t items, double slots, double setup_slots) {
    const auto turns = static_cast<double>(ceil_div(items, target.workers));
    cycles += kLaunchCycles + target.workers * (setup_slots + turns * slots);
    program_bytes += kVertexBytes;
  }

  void exchange(int64_t bytes) {
    const int64_t whole = target.sync_cycles + target.multiplexer_lead +
                          3 * target.exchange_latency + bytes / target.exchange_bytes_per_cycle;
    cycles += static_cast<double>(whole);
    program_bytes += kExchangeBytes;
  }

  void hold(int64_t bytes) { peak_bytes = std::max(peak_bytes, bytes); }

  /// Returns the bytes of the copy, which may be packed before and after it is sent.
  int64_t gather(int64_t bytes) {
    exchange(bytes);
    compute(bytes / 4, 2, 60);
    hold(2 * bytes);
    return bytes;
  }

  const Target& target;
  double cycles = 0;
  int64_t program_bytes = 0;
  int64_t peak_bytes = 0;
};

class MergingEstimate {
 public:
  MergingEstimate(const Plan& plan, const Problem& problem, Tally& tally)
      : plan_(plan), problem_(problem), tally_(tally), keep_(problem.ranked()) {}

  void run() {
    const int64_t chunks = ceil_div(plan_.split.columns, plan_.chunk_columns);
    int64_t length = take_chunk(chunks > 1);
    tally_.cycles *= static_cast<double>(chunks);
    tally_.program_bytes *= chunks;
    if (!plan_.network_for_each_chunk) length = network(plan_.split.patches, length, 0);
    if (problem_.needs_input_order()) {
      merge_runs(length, 1, 0);
      network(result_blocks(), length, 0);
    }
    tally_.compute(plan_.batch_rows * (problem_.is_median() ? 1 : length), 16, 20);
  }

 private:
  int64_t bytes(int64_t entries) const { return plan_.batch_rows * entries * kEntryBytes; }

  int64_t result_blocks() const { return ceil_div(keep_, plan_.block); }

  /// Returns the length of the tile's list after the last chunk.
  int64_t take_chunk(bool is_one_of_many) {
    if (!is_one_of_many) return best_of_chunk(0);
    if (!plan_.network_for_each_chunk) {
      const int64_t held = std::min(keep_, plan_.split.columns);
      merge(held + best_of_chunk(held), held, 1);
      return held;
    }
    const int64_t held = plan_.block;
    network(plan_.split.patches, best_of_chunk(held), held);
    for (int64_t reach = network_run(result_blocks()); reach > 0; reach /= 2) meet(held, held);
    return held;
  }

  int64_t best_of_chunk(int64_t held) {
    const int64_t columns = plan_.chunk_columns;
    const int64_t input_bytes = plan_.batch_rows * columns * device_size_of(problem_.dtype);
    const int64_t copy_bytes = plan_.gathers ? tally_.gather(input_bytes) : 0;

    const auto segment = static_cast<double>(plan_.segment);
    const double kept = std::min(segment, static_cast<double>(keep_));
    const double insertions = kept * std::log(segment / kept);
    const double slots = 25 + kept * (15 + 1.5 * kept) + 6 * (segment - kept) +
                         (insertions + 3 * std::sqrt(insertions)) * (11 + 3 * kept);
    tally_.compute(plan_.batch_rows * ceil_div(columns, plan_.segment), slots, 15);
    const int64_t length = length_after(columns, plan_.segment, keep_);
    tally_.hold(copy_bytes + bytes(held + length));
    return merge_runs(length, std::min(plan_.segment, keep_), held);
  }

  int64_t merge_runs(int64_t length, int64_t run, int64_t held) {
    for (; length > run; run = std::min(2 * run, keep_)) {
      const int64_t merged = length_after(length, 2 * run, keep_);
      merge(held + length, merged, ceil_div(length, 2 * run));
      length = merged;
    }
    return length;
  }

  void merge(int64_t live, int64_t merged, int64_t pairs) {
    const int64_t per_pair = ceil_div(merged, pairs);
    const double slots = 48 + 8.5 * static_cast<double>(per_pair);
    if (per_pair <= kLongestUncutMerge) {
      tally_.compute(plan_.batch_rows * pairs, slots, 12);
    } else {
      const double seek = 60 + 15.0 * static_cast<double>(std::bit_width<uint64_t>(per_pair / 2));
      tally_.compute(plan_.batch_rows * merged, slots / static_cast<double>(per_pair), seek);
    }
    tally_.hold(bytes(live + merged));
  }

  int64_t meet(int64_t length, int64_t held) {
    tally_.exchange(bytes(length));
    const int64_t merged = std::min(2 * length, plan_.block);
    merge(held + 2 * length, merged, 1);
    return merged;
  }

  int64_t network(int64_t blocks, int64_t length, int64_t held) {
    for_each_network_step(blocks, result_blocks(),
                          [&](const NetworkStep&) { length = meet(length, held); });
    return length;
  }

  const Plan& plan_;
  const Problem& problem_;
  Tally& tally_;
  int64_t keep_;
};

void estimate_counting(const Plan& plan, const Problem& problem, Tally& tally) {
  const int64_t rows = plan.batch_rows;
  const int64_t input_bytes = rows * plan.split.columns * device_size_of(problem.dtype);
  const int64_t copy_bytes = plan.gathers ? tally.gather(input_bytes) : 0;
  const int64_t segments = ceil_div(plan.split.columns, plan.segment);
  // About four rounds read everything, and then the look-up does.
  tally.compute(rows * segments, 40.0 * static_cast<double>(plan.segment), 0);

  Tally round{tally.target};
  int64_t histograms = 1;
  round.compute(rows * segments, 55, 8);
  round.compute(rows * kBins, 16 + 2.0 * static_cast<double>(segments), 8);
  const int64_t fan_in = histogram_fan_in(plan.split.patches);
  for (int64_t reach = 1; reach < plan.split.patches; reach *= fan_in) {
    round.exchange(rows * (fan_in - 1) * kHistogramBytes);
    round.compute(rows * kBins, 16 + 2.0 * static_cast<double>(fan_in), 8);
    histograms += fan_in;
  }
  round.compute(rows, 60, 8);
  if (plan.split.patches > 1) round.exchange(rows * kSearchBytes);

  const int rounds = key_rounds(problem.dtype) + segment_rounds(segments * plan.split.patches) + 1;
  tally.cycles += rounds * round.cycles;
  tally.program_bytes += 2 * round.program_bytes;
  tally.hold(copy_bytes +
             rows * (kSearchBytes + segments * kRecordBytes + histograms * kHistogramBytes));
}

}  // namespace

void estimate(Plan& plan, const Problem& problem, const Target& target) {
  Tally tally{target};
  if (plan.method == Method::Counting) {
    estimate_counting(plan, problem, tally);
  } else {
    MergingEstimate(plan, problem, tally).run();
  }
  const Split& split = plan.split;
  const int64_t batches = ceil_div(split.rows, plan.batch_rows);
  const int64_t operand_bytes = split.rows * split.columns * device_size_of(problem.dtype);
  const int64_t earlier_results =
      (split.rows - plan.batch_rows) * (problem.is_median() ? 1 : plan.block);
  plan.cycles = static_cast<double>(batches) * tally.cycles;
  plan.temporary_bytes = tally.peak_bytes;
  plan.total_bytes = kCodeBytes + batches * tally.program_bytes + tally.peak_bytes + operand_bytes +
                     earlier_results * (device_size_of(problem.dtype) + 4);
}

}  // namespace ipusim::selection
