#include "traces/recorder.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

namespace ipusim {
namespace {

/// Beyond this many marks in a superstep, a tile must be looping over them.
constexpr size_t kMostStretches = 4096;

/// These keep the record to about 100 MB, and a trace to what a viewer can open.
constexpr size_t kMostTileSlices = size_t{1} << 22;
constexpr size_t kMostPathSlices = size_t{1} << 18;

class TileSet {
 public:
  void insert(size_t tile) {
    if (words_.size() <= tile / 64) words_.resize(tile / 64 + 1);
    words_[tile / 64] |= uint64_t{1} << tile % 64;
  }

  void insert(const TileSet& other) {
    words_.resize(std::max(words_.size(), other.words_.size()));
    for (size_t i = 0; i < other.words_.size(); ++i) words_[i] |= other.words_[i];
  }

  int size() const {
    int count = 0;
    for (const uint64_t word : words_) count += std::popcount(word);
    return count;
  }

 private:
  std::vector<uint64_t> words_;
};

/// A step's record so far, and its share of the superstep in hand.
struct StepTotal {
  StepRecord record;  ///< without its label
  TileSet tiles;
  bool ran_now = false;
  int64_t most_passes = 0;
  int64_t most_cycles = 0;
  int64_t tile_passes = 0;  ///< on the tile in hand
  int64_t tile_cycles = 0;
};

}  // namespace

void TileLog::pass_mark(uint32_t step, int64_t cycle) {
  close_stretch(cycle);
  open_ = stretches_.size();
  if (stretches_.size() >= kMostStretches) {
    const auto last = std::find_if(stretches_.rbegin(), stretches_.rend(),
                                   [&](const Stretch& stretch) { return stretch.step == step; });
    if (last != stretches_.rend()) open_ = stretches_.rend() - last - 1;
  }
  if (open_ == stretches_.size()) {
    stretches_.push_back({.step = step, .start = cycle});
  } else {
    folded_ = true;
  }
  ++stretches_[open_].passes;
  opened_at_ = cycle;
}

void TileLog::end_exchange(int64_t cycle) {
  // All the time so far was the exchange's, whatever marks it passed.
  for (Stretch& stretch : stretches_) {
    stretch.start = cycle;
    stretch.cycles = 0;
  }
  opened_at_ = cycle;
  exchange_end_ = cycle;
}

void TileLog::close_stretch(int64_t cycle) {
  if (!stretches_.empty()) stretches_[open_].cycles += cycle - opened_at_;
}

void TileLog::clear() {
  stretches_.clear();
  folded_ = false;
  exchange_end_ = kNever;
  arrival_ = kNever;
}

class Recorder::Totals {
 public:
  Totals(const Executable& executable, bool keep_slices)
      : executable_(executable),
        steps_(executable.steps.size() + kUnmarked.size()),
        announced_(executable.tiles.size()),
        slicing_path_(keep_slices),
        slicing_tiles_(keep_slices) {
    record_.tiles.resize(executable.tiles.size());
  }

  void end_host_transfer(int64_t cycle) { host_end_ = cycle; }

  /// With no release, the superstep ends when its last tile does.
  void end_superstep(std::vector<TileLog>& logs, std::optional<int64_t> release) {
    const auto last = std::ranges::max_element(logs, {}, &TileLog::arrival_);
    const int64_t begin = host_end_.value_or(start_);
    const int64_t arrival = last == logs.end() ? begin : std::max(last->arrival_, begin);
    const int64_t end = release.value_or(arrival);
    limit_slices(logs);

    const size_t critical = last - logs.begin();
    if (critical < logs.size()) open_barrier(critical);
    for (size_t tile = 0; tile < logs.size(); ++tile) {
      if (logs[tile].arrival_ == TileLog::kNever) continue;
      add_tile({tile, tile == critical}, logs[tile], end);
      logs[tile].clear();
    }
    close_steps();

    keep_on_path({arrival, end - arrival});
    if (slicing_tiles_) record_.sliced_cycles = end;
    barrier_cycles_ = end - arrival;
    record_.cycles.sync += barrier_cycles_;
    ++record_.supersteps;
    start_ = end;
    host_end_.reset();
  }

  RunRecord finish(int64_t instructions) {
    record_.cycles.total = start_;
    record_.instructions = instructions;
    std::ranges::stable_sort(ran_, {}, [&](uint32_t step) { return steps_[step].record.start; });
    list_steps();
    list_ops();
    return std::move(record_);
  }

 private:
  struct Place {
    size_t tile;
    bool critical;
  };

  /// Steps for time that no mark accounts for, in the order of StepKind.
  static inline const std::vector<StepLabel> kUnmarked{{"unmarked compute", StepKind::Compute},
                                                       {"unmarked exchange", StepKind::Exchange},
                                                       {"unmarked host transfer", StepKind::Host}};

  uint32_t unmarked(StepKind kind) const {
    return executable_.steps.size() + static_cast<size_t>(kind);
  }

  const StepLabel& label(uint32_t step) const {
    const size_t marked = executable_.steps.size();
    return step < marked ? executable_.steps[step] : kUnmarked[step - marked];
  }

  /// The step of this kind that the tile announced before the barrier.
  std::optional<uint32_t> announced(size_t tile, StepKind kind) const {
    const std::optional<uint32_t> step = announced_[tile];
    return step && label(*step).kind == kind ? step : std::nullopt;
  }

  /// Finds what the last barrier led to, and charges the barrier to it.
  void open_barrier(size_t critical) {
    const StepKind kind = host_end_ ? StepKind::Host : StepKind::Exchange;
    std::optional<uint32_t> step = announced(critical, kind);
    for (size_t tile = 0; !step && tile < announced_.size(); ++tile) step = announced(tile, kind);
    opening_step_ = step;
    if (!step && !host_end_) return;
    const uint32_t opener = step.value_or(unmarked(kind));
    steps_[opener].record.sync_cycles += barrier_cycles_;
    if (!host_end_) return;
    StepTotal& total = touch(opener, start_);
    total.most_passes = 1;
    total.most_cycles = *host_end_ - start_;
    add_to_critical_path({start_, *host_end_ - start_, static_cast<int32_t>(opener)});
  }

  void add_tile(Place place, TileLog& log, int64_t end) {
    add_host_transfer(place);
    const int64_t compute_start = add_exchange(place, log);
    const int64_t arrival = std::max(log.arrival_, compute_start);
    add_compute(place, log, compute_start, arrival);
    keep_on_tile(place.tile, {arrival, end - arrival});

    for (const uint32_t step : ran_on_tile_) {
      StepTotal& total = steps_[step];
      total.most_passes = std::max(total.most_passes, std::exchange(total.tile_passes, 0));
      total.most_cycles = std::max(total.most_cycles, std::exchange(total.tile_cycles, 0));
    }
    ran_on_tile_.clear();
  }

  void add_host_transfer(Place place) {
    if (!host_end_) return;
    const std::optional<uint32_t> step =
        opening_step_ ? announced(place.tile, StepKind::Host) : unmarked(StepKind::Host);
    Slice slice{start_, *host_end_ - start_};
    if (step) {
      touch(*step, start_).most_passes = 1;
      steps_[*step].tiles.insert(place.tile);
      slice.step = static_cast<int32_t>(*step);
    }
    keep_on_tile(place.tile, slice);
  }

  /// Returns when the tile was free to compute.
  int64_t add_exchange(Place place, const TileLog& log) {
    const int64_t begin = host_end_.value_or(start_);
    const int64_t end = std::max(log.exchange_end_, begin);
    std::optional<uint32_t> step = announced(place.tile, StepKind::Exchange);
    if (!step && end > begin) {
      step = opening_step_ && !host_end_ ? *opening_step_ : unmarked(StepKind::Exchange);
    }
    if (step) add_work(place, {*step, begin, end - begin, 1});
    return end;
  }

  void add_compute(Place place, TileLog& log, int64_t begin, int64_t end) {
    log.close_stretch(end);
    const uint32_t no_mark = unmarked(StepKind::Compute);
    const int64_t first_mark = log.stretches_.empty() ? end : log.stretches_.front().start;
    if (first_mark > begin) add_work(place, {no_mark, begin, first_mark - begin, 1});

    announced_[place.tile].reset();
    uint32_t working_on = no_mark;
    for (const TileLog::Stretch& stretch : log.stretches_) {
      if (label(stretch.step).kind == StepKind::Compute) {
        working_on = stretch.step;
        add_work(place, stretch);
      } else {
        // The way from this mark to its barrier belongs to the work before it.
        announced_[place.tile] = stretch.step;
        if (stretch.cycles > 0) add_work(place, {working_on, stretch.start, stretch.cycles, 0});
      }
    }
  }

  void add_work(Place place, const TileLog::Stretch& work) {
    StepTotal& total = touch(work.step, work.start);
    total.tiles.insert(place.tile);
    total.tile_passes += work.passes;
    total.tile_cycles += work.cycles;
    ran_on_tile_.push_back(work.step);

    const Slice slice{work.start, work.cycles, static_cast<int32_t>(work.step)};
    TileRecord& tile = record_.tiles[place.tile];
    const bool is_compute = label(work.step).kind == StepKind::Compute;
    (is_compute ? tile.compute_cycles : tile.exchange_cycles) += work.cycles;
    keep_on_tile(place.tile, slice);
    if (place.critical) {
      tile.critical_cycles += work.cycles;
      add_to_critical_path(slice);
    }
  }

  void add_to_critical_path(const Slice& slice) {
    steps_[slice.step].record.cycles += slice.cycles;
    switch (label(slice.step).kind) {
      case StepKind::Compute:
        record_.cycles.compute += slice.cycles;
        break;
      case StepKind::Exchange:
        record_.cycles.exchange += slice.cycles;
        break;
      case StepKind::Host:
        record_.cycles.host += slice.cycles;
        break;
    }
    keep_on_path(slice);
  }

  StepTotal& touch(uint32_t step, int64_t cycle) {
    StepTotal& total = steps_[step];
    if (!total.ran_now) {
      total.ran_now = true;
      ran_now_.push_back(step);
      if (total.record.count == 0) {
        ran_.push_back(step);
        total.record.start = cycle;
      }
    }
    total.record.start = std::min(total.record.start, cycle);
    return total;
  }

  void close_steps() {
    for (const uint32_t step : ran_now_) {
      StepTotal& total = steps_[step];
      total.record.count += std::max<int64_t>(std::exchange(total.most_passes, 0), 1);
      total.record.longest_tile_cycles += std::exchange(total.most_cycles, 0);
      total.ran_now = false;
    }
    ran_now_.clear();
  }

  /// Tracks end between supersteps. The critical path is cheap, so it outlasts the tiles'.
  void limit_slices(const std::vector<TileLog>& logs) {
    slicing_path_ = slicing_path_ && record_.critical_path.size() < kMostPathSlices &&
                    std::ranges::none_of(logs, &TileLog::folded_);
    slicing_tiles_ = slicing_tiles_ && slicing_path_ && tile_slices_ < kMostTileSlices;
  }

  void keep_on_path(const Slice& slice) {
    if (slicing_path_ && slice.cycles > 0) record_.critical_path.push_back(slice);
  }

  void keep_on_tile(size_t tile, const Slice& slice) {
    if (!slicing_tiles_ || slice.cycles == 0) return;
    record_.tiles[tile].slices.push_back(slice);
    ++tile_slices_;
  }

  /// Slices come to refer to the list, which holds only the steps that ran.
  void list_steps() {
    std::vector<int32_t> position(steps_.size());
    for (const uint32_t step : ran_) {
      position[step] = static_cast<int32_t>(record_.steps.size());
      StepRecord& listed = record_.steps.emplace_back(steps_[step].record);
      listed.label = label(step);
      listed.tiles = steps_[step].tiles.size();
      record_.flops = add_flops(record_.flops, listed);
    }
    const auto renumber = [&](std::vector<Slice>& track) {
      for (Slice& slice : track) {
        if (slice.step != Slice::kSync) slice.step = position[slice.step];
      }
    };
    renumber(record_.critical_path);
    for (TileRecord& tile : record_.tiles) renumber(tile.slices);
  }

  void list_ops() {
    for (const OpLabel& op : executable_.ops) record_.ops.push_back({op});
    std::vector<TileSet> tiles(record_.ops.size());
    for (size_t i = 0; i < ran_.size(); ++i) {
      const StepRecord& step = record_.steps[i];
      if (step.label.op == StepLabel::kNoOp) continue;
      OpRecord& op = record_.ops[step.label.op];
      op.cycles += step.cycles + step.sync_cycles;
      op.flops = add_flops(op.flops, step);
      tiles[step.label.op].insert(steps_[ran_[i]].tiles);
    }
    for (size_t op = 0; op < tiles.size(); ++op) record_.ops[op].tiles = tiles[op].size();
  }

  /// Saturates: a label may claim any number.
  static int64_t add_flops(int64_t sum, const StepRecord& step) {
    int64_t flops = 0;
    const bool overflow = __builtin_mul_overflow(step.label.flops, step.count, &flops) ||
                          __builtin_add_overflow(sum, flops, &sum);
    return overflow ? INT64_MAX : sum;
  }

  const Executable& executable_;
  RunRecord record_;
  std::vector<StepTotal> steps_;
  std::vector<std::optional<uint32_t>> announced_;  ///< by each tile, for after the barrier
  std::vector<uint32_t> ran_;
  bool slicing_path_;
  bool slicing_tiles_;
  size_t tile_slices_ = 0;

  // The superstep in hand.
  int64_t start_ = 0;
  int64_t barrier_cycles_ = 0;  ///< of the barrier that opened it
  std::optional<int64_t> host_end_;
  std::optional<uint32_t> opening_step_;
  std::vector<uint32_t> ran_now_;
  std::vector<uint32_t> ran_on_tile_;
};

Recorder::Recorder(const Executable& executable, bool keep_slices)
    : logs_(executable.tiles.size()), totals_(std::make_unique<Totals>(executable, keep_slices)) {}

Recorder::~Recorder() = default;

void Recorder::end_host_transfer(int64_t cycle) { totals_->end_host_transfer(cycle); }

void Recorder::end_superstep(int64_t release) { totals_->end_superstep(logs_, release); }

RunRecord Recorder::finish(int64_t instructions) {
  totals_->end_superstep(logs_, std::nullopt);
  return totals_->finish(instructions);
}

}  // namespace ipusim
