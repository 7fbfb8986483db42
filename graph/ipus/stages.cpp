#include "graph/ipus/stages.h"

#include <algorithm>
#include <set>

#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

std::optional<int> asked_stage(const Placement& placement) {
  return placement.stage ? placement.stage : placement.ipu;
}

class StageFinder {
 public:
  StageFinder(const Graph& graph, Unit loop) : graph_(graph), loop_(loop) {
    for (size_t begin = loop.begin + 1; begin + 1 < loop.end;) {
      const Unit unit = unit_at(graph, begin);
      if (!is_floating(graph.nodes[begin])) entries_.push_back({unit, operands_of(graph, unit)});
      begin = unit.end;
    }
    for (size_t i = loop.begin + 1; i < loop.end; ++i) {
      const Placement& placement = placement_of(graph, graph.nodes[i]);
      if (const auto stage = asked_stage(placement)) {
        int& chip = forward_chips_[*stage];
        chip = placement.ipu.value_or(chip);
      }
    }
    if (forward_chips_.empty()) forward_chips_[0] = 0;
  }

  Stages find() {
    for (Entry& entry : entries_) follow_operands(entry);
    // What needs nothing from any stage waits until its first user.
    std::map<ValueId, int> first_use;
    for (size_t i = entries_.size(); i-- > 0;) {
      Entry& entry = entries_[i];
      if (!entry.stage) {
        const std::optional<int> stage = first_use_of(entry.unit, first_use);
        if (!stage) continue;
        settle(entry, *stage);
      }
      for (const ValueId operand : entry.operands) {
        int& stage = first_use.try_emplace(operand, *entry.stage).first->second;
        stage = std::min(stage, *entry.stage);
      }
    }
    for (Entry& entry : entries_) {
      if (!entry.stage) follow_operands(entry);
      if (!entry.stage) settle(entry, 0);
      const auto stage = static_cast<size_t>(*entry.stage);
      result_.units.resize(std::max(result_.units.size(), stage + 1));
      result_.units[stage].push_back(entry.unit);
    }
    result_.units.resize(std::max<size_t>(result_.units.size(), 1));
    for (int stage = 0; stage < std::ssize(result_.units); ++stage) {
      const int forward = std::min(stage, 2 * last_forward() - stage);
      result_.chips.push_back(std::next(forward_chips_.begin(), forward)->second);
    }
    place_carried_values();
    return std::move(result_);
  }

 private:
  struct Entry {
    Unit unit;
    std::vector<ValueId> operands;
    std::optional<int> stage;
  };

  int last_forward() const { return static_cast<int>(forward_chips_.size()) - 1; }

  void settle(Entry& entry, int stage) {
    entry.stage = stage;
    for (size_t i = entry.unit.begin; i < entry.unit.end; ++i) {
      for (const ValueId output : graph_.nodes[i].outputs) result_.values[output] = stage;
    }
  }

  void follow_operands(Entry& entry) {
    std::optional<int> earliest;
    for (const ValueId operand : entry.operands) {
      const auto known = result_.values.find(operand);
      if (known != result_.values.end()) earliest = std::max(earliest.value_or(0), known->second);
    }
    for (size_t i = entry.unit.begin; i < entry.unit.end; ++i) {
      const Node& node = graph_.nodes[i];
      const std::optional<int> asked = asked_stage(placement_of(graph_, node));
      if (!asked) continue;
      int stage =
          static_cast<int>(std::distance(forward_chips_.begin(), forward_chips_.find(*asked)));
      if (graph_.origins[node.origin].forward != Origin::kNone) stage = 2 * last_forward() - stage;
      if (stage < earliest.value_or(0)) {
        fail("{} is in pipeline stage {}, but it needs the result of a later stage",
             describe(graph_, node), *asked);
      }
      earliest = stage;
    }
    if (earliest) settle(entry, *earliest);
  }

  std::optional<int> first_use_of(Unit unit, const std::map<ValueId, int>& first_use) const {
    std::optional<int> stage;
    for (const ValueId output : graph_.nodes[unit.end - 1].outputs) {
      const auto use = first_use.find(output);
      if (use != first_use.end()) stage = std::min(stage.value_or(INT32_MAX), use->second);
    }
    return stage;
  }

  /// What one batch hands to the next cannot change stage on the way.
  void place_carried_values() {
    const Node& begin = graph_.nodes[loop_.begin];
    std::map<ValueId, int> changing;
    for (size_t i = 0; i < begin.outputs.size(); ++i) {
      const std::optional<ValueId> next = base_of(graph_, graph_.nodes[loop_.end - 1].inputs[i]);
      changing[begin.outputs[i]] =
          next && result_.values.contains(*next) ? result_.values[*next] : 0;
    }
    result_.values.insert(changing.begin(), changing.end());
    for (const Entry& entry : entries_) {
      const Node& node = graph_.nodes[entry.unit.begin];
      if (node.is<prim::Assign>()) changing[node.inputs[0]] = *entry.stage;
    }
    for (const Entry& entry : entries_) {
      for (const ValueId operand : entry.operands) {
        const auto changed = changing.find(operand);
        if (changed == changing.end() || changed->second == entry.stage) continue;
        fail(
            "'{}' changes with each batch, so only one pipeline stage can use it, but {} is in "
            "another",
            printable(graph_.values[operand].name),
            describe(graph_, graph_.nodes[entry.unit.begin]));
      }
    }
  }

  const Graph& graph_;
  Unit loop_;
  std::vector<Entry> entries_;
  std::map<int, int> forward_chips_;  ///< by the user's stage number
  Stages result_;
};

}  // namespace

Stages find_stages(const Graph& graph, Unit loop) { return StageFinder(graph, loop).find(); }

}  // namespace ipusim
