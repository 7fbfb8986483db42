#include "traces/summary.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace ipusim {
namespace {

constexpr size_t kOpsShown = 5;

double percent(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

std::string cycles_line(std::string_view title, int64_t cycles, const Target& target) {
  return fmt::format("{:<12}{:>15} cycles  {:>12.2f} us\n", title, with_commas(cycles),
                     static_cast<double>(cycles) * 1e6 / target.clock_hz);
}

std::string share_line(std::string_view title, int64_t cycles, int64_t on_chip) {
  return fmt::format("  {:<10}{:>15} cycles  {:>12.1f} %\n", title, with_commas(cycles),
                     percent(cycles, on_chip));
}

std::string work_line(const RunRecord& record, int64_t on_chip, const Target& target) {
  std::string line = "Work: " + counted(record.instructions, "instruction");
  if (record.flops > 0 && on_chip > 0) {
    const double flops_per_cycle = static_cast<double>(record.flops) / static_cast<double>(on_chip);
    line += fmt::format(", {} ({:.3g} TFLOP/s on the chip)", counted(record.flops, "flop"),
                        flops_per_cycle * target.clock_hz / 1e12);
  }
  return line + '\n';
}

std::string costliest_ops(std::vector<OpRecord> ops, int64_t on_chip) {
  std::erase_if(ops, [](const OpRecord& op) { return op.tiles == 0; });
  if (ops.empty()) return "";
  std::ranges::stable_sort(ops, std::greater{}, &OpRecord::cycles);
  ops.resize(std::min(ops.size(), kOpsShown));
  std::string text = "Costliest ops:\n";
  for (const OpRecord& op : ops) {
    text += fmt::format("  {:>5.1f} % {:>17} cycles  {} ({}, {})\n", percent(op.cycles, on_chip),
                        with_commas(op.cycles), printable(op.label.name), printable(op.label.type),
                        counted(op.tiles, "tile"));
  }
  return text;
}

std::string chip_lines(const RunRecord& record) {
  if (record.chips.size() == 1) return "";
  std::string text =
      fmt::format("Busy, with {} over IPU-Links:\n", counted(record.link_bytes, "byte"));
  for (size_t chip = 0; chip < record.chips.size(); ++chip) {
    text += share_line(fmt::format("IPU {}", chip), record.chips[chip].cycles.total,
                       record.cycles.total);
  }
  return text;
}

}  // namespace

std::string size_summary(const Target& target) {
  const std::string tiles = counted(target.tiles, "tile");
  return target.ipus == 1 ? tiles : fmt::format("{} IPUs of {}", target.ipus, tiles);
}

std::string run_summary(const Executable& executable, const RunRecord& record) {
  const Target& target = executable.target;
  const CycleCounts& cycles = record.cycles;
  const int64_t on_chip = cycles.total - cycles.host;
  return fmt::format("Ran on {}: {} at {:g} GHz\n", printable(target.name), size_summary(target),
                     target.clock_hz / 1e9) +
         cycles_line("Total", cycles.total, target) +
         cycles_line("Host link", cycles.host, target) +
         cycles_line("On the chip", on_chip, target) +
         share_line("compute", cycles.compute, on_chip) +
         share_line("exchange", cycles.exchange, on_chip) +
         share_line("sync", cycles.sync, on_chip) + chip_lines(record) +
         costliest_ops(record.ops, on_chip) + work_line(record, on_chip, target) +
         memory_summary(executable);
}

std::string memory_summary(const Executable& executable) {
  const auto fullest = std::ranges::max_element(executable.tiles, {}, &TileImage::peak_bytes);
  return fmt::format("Peak tile memory: {} of {} bytes ({:.1f} %), on {}\n",
                     with_commas(fullest->peak_bytes), with_commas(executable.target.tile_bytes),
                     percent(fullest->peak_bytes, executable.target.tile_bytes),
                     describe_tile(executable.target, fullest - executable.tiles.begin()));
}

}  // namespace ipusim
