#include "traces/chip_recorder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "traces/tile_set.h"
#include "traces/timeline_recorder.h"

namespace ipusim {
namespace {

/// These keep the record to about 100 MB, and a trace to what a viewer can open. The chips
/// share the tiles' slices.
constexpr size_t kMostTileSlices = size_t{1} << 22;
constexpr size_t kMostPathSlices = size_t{1} << 18;

/// A step's cycles on its chip's own path, which may turn out not to be the critical one.
struct Charge {
  int64_t cycles = 0;
  int64_t sync_cycles = 0;
};

/// A step's record so far, and its share of the superstep in hand.
struct StepTotal {
  StepRecord record;  ///< without its label
  TileSet tiles;
  std::optional<Charge> charge;  ///< in the phase in hand
  bool ran_now = false;
  int64_t most_passes = 0;
  int64_t most_cycles = 0;
  int64_t tile_passes = 0;  ///< on the tile in hand
  int64_t tile_cycles = 0;
};

}  // namespace

void ChipRun::renumber_slices(const std::vector<int32_t>& positions) {
  const auto renumber = [&](std::vector<Slice>& track) {
    for (Slice& slice : track) {
      if (slice.step >= 0) slice.step = positions[slice.step];
    }
  };
  renumber(chip.path);
  renumber(chip.timeline.path);
  for (TileRecord& tile : tiles) renumber(tile.slices);
}

class ChipRecorder::Totals {
 public:
  Totals(const Executable& executable, bool keep_slices)
      : executable_(executable),
        steps_(executable.steps.size() + kUnmarked.size()),
        announced_(executable.target.tiles),
        timeline_(executable.target),
        slicing_path_(keep_slices),
        slicing_tiles_(keep_slices) {
    run_.tiles.resize(executable.target.tiles);
  }

  void end_host_transfer(int64_t cycle) { host_end_ = cycle; }
  void end_link_transfer(const LinkCrossing& crossing) { link_ = crossing; }

  /// The step of this kind that the first tile to do so announced before the barrier.
  std::optional<uint32_t> first_announced(StepKind kind) const {
    std::optional<uint32_t> step;
    for (size_t tile = 0; !step && tile < announced_.size(); ++tile) step = announced(tile, kind);
    return step;
  }

  void end_superstep(std::vector<TileLog>& logs, int64_t release, int64_t last_chip) {
    const auto last = std::ranges::max_element(logs, {}, &TileLog::arrival_);
    const int64_t arrival = std::max(last->arrival_, host_end_.value_or(start_));
    const int64_t all_arrived = std::max(arrival, last_chip);
    limit_slices(logs);

    const size_t critical = last - logs.begin();
    timeline_.begin({.start = start_,
                     .host_end = host_end_.value_or(start_) - start_,
                     .arrival = arrival - start_,
                     .last_chip = all_arrived - start_,
                     .release = release - start_,
                     .critical_tile = static_cast<int>(critical)},
                    last->folded_);
    open_barrier(critical);
    for (size_t tile = 0; tile < logs.size(); ++tile) {
      if (logs[tile].arrival_ == TileLog::kNever) continue;
      add_tile({tile, tile == critical}, logs[tile], release);
      logs[tile].clear();
    }
    close_steps();

    keep_on_path({arrival, all_arrived - arrival, Slice::kIdle});
    keep_on_path({all_arrived, release - all_arrived});
    barrier_cycles_ = release - all_arrived;
    phase_.cycles.sync += barrier_cycles_;
    ++phase_.supersteps;
    start_ = release;
    host_end_.reset();
    link_.reset();
  }

  Phase end_phase(bool is_critical) {
    for (const uint32_t step : charged_) {
      StepTotal& total = steps_[step];
      const Charge charge = *std::exchange(total.charge, std::nullopt);
      if (!is_critical) continue;
      total.record.cycles += charge.cycles;
      total.record.sync_cycles += charge.sync_cycles;
    }
    charged_.clear();
    CycleCounts& cycles = phase_.cycles;
    cycles.total = cycles.compute + cycles.exchange + cycles.sync + cycles.host;
    run_.chip.cycles += cycles;
    return std::exchange(phase_, {});
  }

  ChipRun finish() {
    run_.chip.timeline = timeline_.finish();
    list_steps();
    count_op_tiles();
    return std::move(run_);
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
    opening_step_ = announced(critical, kind);
    if (!opening_step_) opening_step_ = first_announced(kind);
    if (!opening_step_ && link_) opening_step_ = link_->step;
    if (!opening_step_ && !host_end_ && !link_) return;
    const uint32_t opener = opening_step_.value_or(unmarked(kind));
    charge(opener).sync_cycles += barrier_cycles_;
    if (link_) {
      touch(opener, start_).record.link_bytes += link_->bytes_sent;
      run_.chip.link_bytes += link_->bytes_sent;
    } else if (host_end_) {
      StepTotal& total = touch(opener, start_);
      total.most_passes = 1;
      total.most_cycles = *host_end_ - start_;
      add_to_critical_path({start_, *host_end_ - start_, static_cast<int32_t>(opener)});
    }
  }

  void add_tile(Place place, TileLog& log, int64_t end) {
    add_host_transfer(place);
    const int64_t compute_start = add_exchange(place, log);
    const int64_t arrival = std::max(log.arrival_, compute_start);
    add_compute(place, log, compute_start, arrival);
    keep_on_tile(place.tile, {arrival, end - arrival});
    timeline_.add_tile(place.tile, compute_start, arrival);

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
    const int64_t end = std::max(log.exchange_end_, link_ ? link_->end : begin);
    std::optional<uint32_t> step = announced(place.tile, StepKind::Exchange);
    if (!step && opening_step_ && link_ && end == link_->end) {
      // It only waits while others use the links.
      keep_on_tile(place.tile, {begin, end - begin});
      if (place.critical)
        add_to_critical_path({begin, end - begin, static_cast<int32_t>(*opening_step_)});
      return end;
    }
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
    total.record.all_tile_cycles += work.cycles;
    ran_on_tile_.push_back(work.step);

    const Slice slice{work.start, work.cycles, static_cast<int32_t>(work.step)};
    TileRecord& tile = run_.tiles[place.tile];
    const bool is_compute = label(work.step).kind == StepKind::Compute;
    (is_compute ? tile.compute_cycles : tile.exchange_cycles) += work.cycles;
    timeline_.add_work(is_compute, work.cycles);
    keep_on_tile(place.tile, slice);
    if (place.critical) {
      tile.critical_cycles += work.cycles;
      add_to_critical_path(slice);
    }
  }

  Charge& charge(uint32_t step) {
    std::optional<Charge>& charge = steps_[step].charge;
    if (charge) return *charge;
    charged_.push_back(step);
    return charge.emplace();
  }

  void add_to_critical_path(const Slice& slice) {
    charge(slice.step).cycles += slice.cycles;
    switch (label(slice.step).kind) {
      case StepKind::Compute:
        phase_.cycles.compute += slice.cycles;
        break;
      case StepKind::Exchange:
        phase_.cycles.exchange += slice.cycles;
        break;
      case StepKind::Host:
        phase_.cycles.host += slice.cycles;
        break;
    }
    keep_on_path(slice);
    timeline_.add_to_path(slice);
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
    slicing_path_ = slicing_path_ && run_.chip.path.size() < kMostPathSlices &&
                    std::ranges::none_of(logs, &TileLog::folded_);
    slicing_tiles_ =
        slicing_tiles_ && slicing_path_ && tile_slices_ < kMostTileSlices / executable_.target.ipus;
    if (!slicing_tiles_ && !run_.slices_end) run_.slices_end = start_;
  }

  void keep_on_path(const Slice& slice) {
    if (slicing_path_ && slice.cycles > 0) run_.chip.path.push_back(slice);
  }

  void keep_on_tile(size_t tile, const Slice& slice) {
    if (!slicing_tiles_ || slice.cycles == 0) return;
    run_.tiles[tile].slices.push_back(slice);
    ++tile_slices_;
  }

  /// Slices come to refer to the list, which holds only the steps that ran.
  void list_steps() {
    std::vector<int32_t> position(steps_.size());
    for (const uint32_t step : ran_) {
      position[step] = static_cast<int32_t>(run_.steps.size());
      StepRecord& listed = run_.steps.emplace_back(steps_[step].record);
      listed.label = label(step);
      listed.index = step;
      listed.tiles = steps_[step].tiles.size();
    }
    run_.renumber_slices(position);
  }

  void count_op_tiles() {
    std::vector<TileSet> tiles(executable_.ops.size());
    for (const uint32_t step : ran_) {
      if (label(step).op != StepLabel::kNoOp) tiles[label(step).op].insert(steps_[step].tiles);
    }
    for (const TileSet& set : tiles) run_.op_tiles.push_back(set.size());
  }

  const Executable& executable_;
  ChipRun run_;
  std::vector<StepTotal> steps_;
  std::vector<std::optional<uint32_t>> announced_;  ///< by each tile, for after the barrier
  TimelineRecorder timeline_;
  std::vector<uint32_t> ran_;
  bool slicing_path_;
  bool slicing_tiles_;
  size_t tile_slices_ = 0;

  // The phase in hand.
  Phase phase_;
  std::vector<uint32_t> charged_;

  // The superstep in hand.
  int64_t start_ = 0;
  int64_t barrier_cycles_ = 0;  ///< of the barrier that opened it
  std::optional<int64_t> host_end_;
  std::optional<LinkCrossing> link_;
  std::optional<uint32_t> opening_step_;
  std::vector<uint32_t> ran_now_;
  std::vector<uint32_t> ran_on_tile_;
};

ChipRecorder::ChipRecorder(const Executable& executable, bool keep_slices)
    : logs_(executable.target.tiles), totals_(std::make_unique<Totals>(executable, keep_slices)) {}

ChipRecorder::~ChipRecorder() = default;

void ChipRecorder::end_host_transfer(int64_t cycle) { totals_->end_host_transfer(cycle); }

void ChipRecorder::end_link_transfer(const LinkCrossing& crossing) {
  totals_->end_link_transfer(crossing);
}

int64_t ChipRecorder::arrival() const {
  return std::ranges::max_element(logs_, {}, &TileLog::arrival_)->arrival_;
}

void ChipRecorder::end_superstep(int64_t release, int64_t last_chip) {
  totals_->end_superstep(logs_, release, last_chip);
}

std::optional<uint32_t> ChipRecorder::announced_exchange() const {
  return totals_->first_announced(StepKind::Exchange);
}

Phase ChipRecorder::end_phase(bool is_critical) { return totals_->end_phase(is_critical); }

ChipRun ChipRecorder::finish() { return totals_->finish(); }

}  // namespace ipusim
