#include "traces/recorder.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

namespace ipusim {
namespace {

std::vector<OpRecord> list_ops(const Executable& executable, const std::vector<ChipRun>& runs) {
  std::vector<OpRecord> ops;
  for (const OpLabel& op : executable.ops) ops.push_back({op});
  for (const ChipRun& run : runs) {
    for (const StepRecord& step : run.steps) {
      if (step.label.op == StepLabel::kNoOp) continue;
      OpRecord& op = ops[step.label.op];
      op.cycles += step.cycles + step.sync_cycles;
      op.flops = add_claim(op.flops, step.label.flops, step.count);
    }
    for (size_t op = 0; op < ops.size(); ++op) ops[op].tiles += run.op_tiles[op];
  }
  return ops;
}

}  // namespace

Recorder::Recorder(const Executable& executable, bool keep_slices)
    : executable_(executable), keep_slices_(keep_slices) {
  for (int chip = 0; chip < executable.target.ipus; ++chip) {
    chips_.push_back(std::make_unique<ChipRecorder>(executable, keep_slices));
  }
}

ChipRecorder& Recorder::last_to_arrive() {
  return **std::ranges::max_element(chips_, {}, &ChipRecorder::arrival);
}

/// Chips depend on each other only at a `sync external`, so from one to the next the critical
/// path is that of the chip that arrives last.
void Recorder::end_phase(const ChipRecorder& critical) {
  for (const std::unique_ptr<ChipRecorder>& chip : chips_) {
    const Phase phase = chip->end_phase(chip.get() == &critical);
    if (chip.get() != &critical) continue;
    record_.cycles += phase.cycles;
    record_.supersteps += phase.supersteps;
  }
}

void Recorder::cross_links(int64_t release, int64_t end, std::span<const int64_t> bytes_sent) {
  const ChipRecorder& critical = last_to_arrive();
  const int64_t last_arrival = critical.arrival();
  std::vector<size_t> waiting;
  std::optional<uint32_t> step;
  for (size_t index = 0; index < chips_.size(); ++index) {
    record_.link_bytes += bytes_sent[index];
    if (chips_[index]->arrival() == TileLog::kNever) continue;
    waiting.push_back(index);
    chips_[index]->end_superstep(release, last_arrival);
    if (!step) step = chips_[index]->announced_exchange();
  }
  end_phase(critical);
  for (const size_t index : waiting)
    chips_[index]->end_link_transfer({end, bytes_sent[index], step});
}

RunRecord Recorder::finish(int64_t instructions) {
  const ChipRecorder& critical = last_to_arrive();
  for (const std::unique_ptr<ChipRecorder>& chip : chips_) {
    if (chip->arrival() != TileLog::kNever) chip->end_superstep(chip->arrival());
  }
  end_phase(critical);

  std::vector<ChipRun> runs;
  for (const std::unique_ptr<ChipRecorder>& chip : chips_) runs.push_back(chip->finish());
  record_.instructions = instructions;
  record_.ops = list_ops(executable_, runs);
  list_steps(runs);
  record_.sliced_cycles = keep_slices_ ? record_.cycles.total : 0;
  for (ChipRun& run : runs) {
    record_.sliced_cycles = std::min(record_.sliced_cycles, run.slices_end.value_or(INT64_MAX));
    record_.chips.push_back(std::move(run.chip));
    std::ranges::move(run.tiles, std::back_inserter(record_.tiles));
  }
  return std::move(record_);
}

/// Merges the chips' lists, and makes their slices refer to the result.
void Recorder::list_steps(std::vector<ChipRun>& runs) {
  struct Place {
    int chip;
    size_t index;
  };
  std::vector<Place> order;
  std::vector<std::vector<int32_t>> positions;
  for (int chip = 0; chip < std::ssize(runs); ++chip) {
    positions.emplace_back(runs[chip].steps.size());
    for (size_t index = 0; index < runs[chip].steps.size(); ++index) order.push_back({chip, index});
  }
  std::ranges::stable_sort(order, {},
                           [&](Place at) { return runs[at.chip].steps[at.index].start; });
  for (const auto [chip, index] : order) {
    positions[chip][index] = static_cast<int32_t>(record_.steps.size());
    StepRecord& step = record_.steps.emplace_back(std::move(runs[chip].steps[index]));
    step.ipu = chip;
    record_.flops = add_claim(record_.flops, step.label.flops, step.count);
  }
  for (size_t chip = 0; chip < runs.size(); ++chip) runs[chip].renumber_slices(positions[chip]);
}

}  // namespace ipusim
