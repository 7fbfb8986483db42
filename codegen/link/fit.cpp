#include "codegen/link/fit.h"

#include <algorithm>
#include <map>

#include "codegen/link/memory_use.h"
#include "support/text.h"

namespace ipusim {
namespace {

struct Demand {
  int32_t tile = 0;
  const char* memory = "";
  int64_t needed = 0;
  int64_t available = 0;

  int64_t excess() const { return needed - available; }
};

/// What is live at the tile's peak, the largest first.
std::string list_contents(const Program& program, const Allocation& allocation,
                          const TileAllocation& tile, const TileOverhead& overhead) {
  constexpr size_t kListed = 6;
  std::map<std::string, int64_t> bytes_by_name;
  for (const VariableId id : tile.variables) {
    if (!allocation.ranges[id].contains(tile.peak_step)) continue;
    bytes_by_name[program.labels[program.variables[id].label]] += program.variables[id].bytes;
  }
  std::vector<std::pair<int64_t, std::string>> rows;
  rows.reserve(bytes_by_name.size());
  for (const auto& [name, bytes] : bytes_by_name) rows.emplace_back(bytes, name);
  std::stable_sort(rows.begin(), rows.end(), [](auto& a, auto& b) { return a.first > b.first; });
  if (rows.size() > kListed + 1) {
    int64_t rest = 0;
    for (size_t i = kListed; i < rows.size(); ++i) rest += rows[i].first;
    rows[kListed] = {rest, fmt::format("{} smaller variables", rows.size() - kListed)};
    rows.resize(kListed + 1);
  }
  rows.emplace_back(overhead.code_bytes, "code and exchange programs");
  rows.emplace_back(overhead.state_bytes, "vertex state");
  rows.emplace_back(program.target.memory_end() - tile.lowest - tile.peak_bytes,
                    "gaps between variables and banks");
  std::string text;
  for (const auto& [bytes, name] : rows) {
    if (bytes > 0) text += fmt::format("\n{:>12}  {}", with_commas(bytes), name);
  }
  return text;
}

/// The steps of control flow have no names: the peak is then put at the next step that has one.
std::string at_step(const Program& program, size_t step) {
  for (; step < program.steps.size(); ++step) {
    const std::string& name = program.steps[step].name;
    if (!name.empty()) return fmt::format(" at step '{}'", name);
  }
  return "";
}

}  // namespace

void require_fit(const Program& program, const Allocation& allocation,
                 const std::vector<TileOverhead>& overheads, const FitAdvice& advice) {
  const Target& target = program.target;
  const int64_t end = target.memory_end();
  Demand worst;
  int32_t full_tiles = 0;
  for (int32_t tile = 0; tile < target.tiles; ++tile) {
    const TileAllocation& data = allocation.tiles[tile];
    const TileOverhead& overhead = overheads[tile];
    const int64_t total = end - data.lowest + overhead.code_bytes + overhead.state_bytes;
    for (const Demand& demand :
         {Demand{tile, "", total, target.tile_bytes},
          Demand{tile, " of interleaved memory", end - data.lowest_interleaved,
                 end - target.interleaved_base},
          Demand{tile, " of executable memory", overhead.code_bytes,
                 target.interleaved_base - target.memory_base}}) {
      if (demand.excess() <= 0) continue;
      if (demand.excess() > worst.excess()) worst = demand;
      ++full_tiles;
      break;
    }
  }
  if (full_tiles == 0) return;
  const TileAllocation& tile = allocation.tiles[worst.tile];
  const std::string message = fmt::format(
      "the {} does not fit: tile {} needs {} bytes{}{}, but {} are available ({} of {} tiles are "
      "too full){}\nhint: {}",
      advice.subject, worst.tile, with_commas(worst.needed), worst.memory,
      at_step(program, tile.peak_step), with_commas(worst.available), full_tiles, target.tiles,
      list_contents(program, allocation, tile, overheads[worst.tile]), advice.hint);
  throw PlanDoesNotFit(message, {describe_memory(program, allocation, overheads, worst.tile)});
}

}  // namespace ipusim
