#include "graph/ipus/homes.h"

#include <algorithm>
#include <set>

#include "support/error.h"

namespace ipusim {
namespace {

constexpr int kUnknown = -2;

class HomeFinder {
 public:
  explicit HomeFinder(const Graph& graph)
      : graph_(graph), unit_of_(graph.nodes.size()), twins_(graph.values.size(), -1) {
    homes_.values.assign(graph.values.size(), kUnknown);
    cut_into_units();
  }

  Homes find() {
    // Weights and inputs go where they are first needed, before anything follows them.
    for (const Homes::Entry& entry : homes_.units) claim_assigned_states(entry);
    for (const Homes::Entry& entry : homes_.units) {
      if (entry.chip < 0) continue;
      for (const ValueId operand : operands_of(graph_, entry.unit)) {
        if (graph_.producer(operand).is<prim::Input, prim::State, prim::LoopBegin>()) {
          settle(operand, entry.chip);
        }
      }
    }
    for (int round = 0; round < 3; ++round) {
      for (Homes::Entry& entry : homes_.units) follow_operands(entry);
      for (size_t i = homes_.units.size(); i-- > 0;) lead_operands(homes_.units[i]);
    }
    for (Homes::Entry& entry : homes_.units) {
      follow_operands(entry);
      if (entry.chip == kUnknown) settle(entry, 0);
      if (entry.chip != Homes::kEveryChip) continue;
      for (const ValueId output : graph_.nodes[entry.unit.begin].outputs) settle(output, 0);
    }
    return std::move(homes_);
  }

 private:
  void cut_into_units() {
    std::vector<const Node*> open_loops;
    for (size_t begin = 0; begin < graph_.nodes.size();) {
      const Node& node = graph_.nodes[begin];
      Unit unit = node.closes_scope() ? Unit{begin, begin + 1} : unit_at(graph_, begin);
      const int chip = node.closes_scope() ? Homes::kEveryChip : asked_chip(unit);
      if (chip == Homes::kEveryChip) unit.end = begin + 1;
      begin = unit.end;
      if (is_floating(node)) continue;
      for (size_t i = unit.begin; i < unit.end; ++i) unit_of_[i] = homes_.units.size();
      homes_.units.push_back({unit, chip == Homes::kEveryChip ? chip : kUnknown});
      if (chip >= 0) settle(homes_.units.back(), chip);
      if (chip != Homes::kEveryChip) continue;
      if (node.is<prim::LoopBegin>()) open_loops.push_back(&node);
      const bool is_end = node.is<prim::LoopEnd>();
      for (size_t i = 0; i < node.outputs.size() && !node.is<prim::LoopBegin>(); ++i) {
        const auto twin = is_end ? open_loops.back()->outputs[i] : base_of(graph_, node.inputs[i]);
        twins_[node.outputs[i]] = twin.value_or(-1);
      }
      if (is_end) open_loops.pop_back();
    }
  }

  int asked_chip(Unit unit) const {
    const Node& first = graph_.nodes[unit.begin];
    const Node* placed = nullptr;
    for (size_t i = unit.begin; i < unit.end; ++i) {
      const Node& node = graph_.nodes[i];
      if (node.is<prim::ReplicaSwap>()) return Homes::kEveryChip;
      const std::optional<int> chip = placement_of(graph_, node).ipu;
      if (!chip) continue;
      if (placed == nullptr) placed = &node;
      if (chip == placement_of(graph_, *placed).ipu) continue;
      const auto* loop = std::get_if<prim::LoopBegin>(&first.primitive);
      if (loop != nullptr && loop->trips) return Homes::kEveryChip;
      fail(
          "{} is on IPU {} and {} on IPU {}, but a branch, a pipeline stage or a loop without a "
          "fixed trip count must stay on one IPU",
          describe(graph_, *placed), *placement_of(graph_, *placed).ipu, describe(graph_, node),
          *chip);
    }
    return placed == nullptr ? kUnknown : *placement_of(graph_, *placed).ipu;
  }

  /// A scope on one chip can only assign to states on that chip.
  void claim_assigned_states(const Homes::Entry& entry) {
    if (entry.chip < 0 || entry.unit.end == entry.unit.begin + 1) return;
    for (size_t i = entry.unit.begin; i < entry.unit.end; ++i) {
      if (!graph_.nodes[i].is<prim::Assign>()) continue;
      const ValueId state = graph_.nodes[i].inputs[0];
      settle(state, entry.chip);
      if (homes_.values[state] != entry.chip) {
        fail("'{}' is updated on more than one IPU", graph_.values[state].name);
      }
    }
  }

  void settle(Homes::Entry& entry, int chip) {
    entry.chip = chip;
    for (size_t i = entry.unit.begin; i < entry.unit.end; ++i) {
      for (const ValueId output : graph_.nodes[i].outputs) homes_.values[output] = chip;
    }
  }

  /// Unless it has a home already.
  void settle(ValueId value, int chip) {
    if (chip < 0 || homes_.values[value] != kUnknown) return;
    Homes::Entry& entry = homes_.units[unit_of_[graph_.values[value].node]];
    if (entry.chip == kUnknown) settle(entry, chip);
    if (twins_[value] >= 0) {
      settle(twins_[value], chip);
      chip = homes_.values[twins_[value]];
    }
    homes_.values[value] = chip;
  }

  int home_of(ValueId value) const {
    const std::optional<ValueId> base = base_of(graph_, value);
    return base ? homes_.values[*base] : kUnknown;
  }

  /// A unit goes to its largest operand, and an assignment to its state.
  void follow_operands(Homes::Entry& entry) {
    const Node& first = graph_.nodes[entry.unit.begin];
    if (entry.chip == Homes::kEveryChip && !first.is<prim::LoopBegin>()) {
      for (size_t i = 0; i < first.outputs.size(); ++i) {
        const ValueId twin = twins_[first.outputs[i]];
        if (twin >= 0) settle(first.outputs[i], homes_.values[twin]);
        settle(first.outputs[i], home_of(first.inputs[i]));
      }
    }
    if (entry.chip != kUnknown) return;
    std::pair<int64_t, int> best{-1, kUnknown};
    for (const ValueId operand : operands_of(graph_, entry.unit)) {
      best = std::max(best, {element_count(graph_.type(operand).shape), homes_.values[operand]});
    }
    for (size_t i = entry.unit.begin; i < entry.unit.end; ++i) {
      const Node& node = graph_.nodes[i];
      if (node.is<prim::Assign>() && home_of(node.inputs[0]) >= 0)
        best.second = home_of(node.inputs[0]);
    }
    if (best.second < 0) return;
    settle(entry, best.second);
    for (size_t i = entry.unit.begin; i < entry.unit.end; ++i) {
      if (graph_.nodes[i].is<prim::Assign>()) settle(graph_.nodes[i].inputs[0], entry.chip);
    }
  }

  void lead_operands(const Homes::Entry& entry) {
    const Node& first = graph_.nodes[entry.unit.begin];
    if (entry.chip != Homes::kEveryChip) {
      for (const ValueId operand : operands_of(graph_, entry.unit)) settle(operand, entry.chip);
      return;
    }
    for (size_t i = 0; i < first.inputs.size(); ++i) {
      const std::optional<ValueId> base = base_of(graph_, first.inputs[i]);
      if (base) settle(*base, homes_.values[first.outputs[i]]);
    }
  }

  const Graph& graph_;
  Homes homes_;
  std::vector<size_t> unit_of_;  ///< for each node
  std::vector<ValueId> twins_;   ///< an earlier value that each must share its home with, or -1
};

}  // namespace

Homes find_homes(const Graph& graph) { return HomeFinder(graph).find(); }

}  // namespace ipusim
