#include "codegen/link/memory_use.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

namespace ipusim {
namespace {

constexpr size_t kLargestListed = 5;

class MemoryDescriber {
 public:
  MemoryDescriber(const Program& program, const Allocation& allocation)
      : program_(program), allocation_(allocation) {
    for (const Step& step : program.steps) {
      plan_.steps.push_back({step.name.empty() ? "control" : step.name});
    }
    if (plan_.steps.empty()) plan_.steps.push_back({"control"});
    std::map<std::string_view, uint32_t> numbers;
    for (const std::string& label : program.labels) {
      const auto [entry, is_new] = numbers.try_emplace(label, plan_.names.size());
      if (is_new) plan_.names.push_back(label);
      names_.push_back(entry->second);
    }
  }

  void add_tile(const TileAllocation& tile, const TileOverhead& overhead) {
    std::vector<int64_t> changes(plan_.steps.size() + 1);
    std::vector<LiveBytes> at_peak;
    for (const VariableId id : tile.variables) {
      const LiveBytes live = live_bytes(id);
      changes[live.first_step] += live.bytes;
      changes[live.last_step + 1] -= live.bytes;
      if (allocation_.ranges[id].contains(tile.peak_step)) at_peak.push_back(live);
    }
    int64_t bytes = 0;
    for (size_t i = 0; i < plan_.steps.size(); ++i) {
      bytes += changes[i];
      plan_.steps[i].chip_bytes += bytes;
      plan_.steps[i].most_tile_bytes = std::max(plan_.steps[i].most_tile_bytes, bytes);
    }
    at_peak = merged(std::move(at_peak));
    const auto listed = static_cast<ptrdiff_t>(std::min(at_peak.size(), kLargestListed));
    plan_.tiles.push_back({tile.peak_bytes,
                           program_.target.memory_end() - tile.lowest - tile.peak_bytes,
                           overhead.code_bytes,
                           overhead.state_bytes,
                           static_cast<uint32_t>(tile.peak_step),
                           {at_peak.begin(), at_peak.begin() + listed}});
  }

  MemoryPlan finish(std::optional<uint32_t> fullest_tile) {
    plan_.fullest_tile = fullest_tile.value_or(
        std::ranges::max_element(plan_.tiles, {}, &TileMemoryUse::used_bytes) -
        plan_.tiles.begin());
    std::vector<LiveBytes> variables;
    for (const VariableId id : allocation_.tiles[plan_.fullest_tile].variables) {
      variables.push_back(live_bytes(id));
    }
    plan_.fullest_tile_variables = merged(std::move(variables));
    return std::move(plan_);
  }

 private:
  LiveBytes live_bytes(VariableId id) const {
    const Variable& variable = program_.variables[id];
    const LiveRange& range = allocation_.ranges[id];
    return {names_[variable.label], variable.bytes, static_cast<uint32_t>(range.first),
            std::min<uint32_t>(range.last, plan_.steps.size() - 1)};
  }

  /// The largest first.
  static std::vector<LiveBytes> merged(std::vector<LiveBytes> variables) {
    const auto key = [](const LiveBytes& live) {
      return std::tuple(live.name, live.first_step, live.last_step);
    };
    std::ranges::sort(variables, {}, key);
    std::vector<LiveBytes> sums;
    for (const LiveBytes& live : variables) {
      if (!sums.empty() && key(sums.back()) == key(live)) {
        sums.back().bytes += live.bytes;
      } else {
        sums.push_back(live);
      }
    }
    std::ranges::stable_sort(sums, std::greater{}, &LiveBytes::bytes);
    return sums;
  }

  const Program& program_;
  const Allocation& allocation_;
  std::vector<uint32_t> names_;  ///< for each of the program's labels, which may repeat
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan describe_memory(const Program& program, const Allocation& allocation,
                           const std::vector<TileOverhead>& overheads,
                           std::optional<uint32_t> fullest_tile) {
  MemoryDescriber describer(program, allocation);
  for (size_t tile = 0; tile < overheads.size(); ++tile) {
    describer.add_tile(allocation.tiles[tile], overheads[tile]);
  }
  return describer.finish(fullest_tile);
}

}  // namespace ipusim
