#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "graph/ipus/copier.h"
#include "graph/ipus/homes.h"
#include "graph/ipus/shard.h"

namespace ipusim {
namespace {

/// A value, and a chip that needs it.
using Need = std::pair<ValueId, int>;

struct Chip {
  explicit Chip(const Graph& source)
      : builder({.origins = source.origins}), copier(source, builder) {}

  GraphBuilder builder;
  NodeCopier copier;
  // Of the link that is being put together.
  prim::Link link;
  std::vector<ValueId> sent;
  std::vector<ValueId> received;
};

class Partitioner {
 public:
  Partitioner(const Graph& graph, int chips) : graph_(graph), homes_(find_homes(graph)) {
    for (int chip = 0; chip < chips; ++chip) chips_.emplace_back(graph);
  }

  std::vector<Graph> run() {
    for (size_t i = 0; i < homes_.units.size(); ++i) {
      if (!missing(homes_.units[i]).empty()) bring(i);
      emit(homes_.units[i]);
    }
    std::vector<Graph> graphs;
    for (int chip = 0; chip < std::ssize(chips_); ++chip) graphs.push_back(finish(chip));
    return graphs;
  }

 private:
  int home_of(ValueId value) const {
    const std::optional<ValueId> base = base_of(graph_, value);
    return base ? homes_.values[*base] : 0;
  }

  std::vector<Need> missing(const Homes::Entry& entry) const {
    std::vector<Need> needs;
    if (entry.chip == Homes::kEveryChip) {
      const Node& node = graph_.nodes[entry.unit.begin];
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const std::optional<ValueId> base = base_of(graph_, node.inputs[i]);
        if (base) needs.emplace_back(*base, homes_.values[node.outputs[i]]);
      }
    } else {
      for (const ValueId value : operands_of(graph_, entry.unit))
        needs.emplace_back(value, entry.chip);
    }
    std::erase_if(needs, [&](const Need& need) {
      return homes_.values[need.first] == need.second || chips_[need.second].copier.has(need.first);
    });
    return needs;
  }

  /// Whether states may hold something else afterwards.
  bool changes_states(const Homes::Entry& entry) const {
    const auto nodes =
        std::span(graph_.nodes).subspan(entry.unit.begin, entry.unit.end - entry.unit.begin);
    if (entry.chip == Homes::kEveryChip) return nodes[0].is_control();
    return nodes.size() > 1 && std::ranges::any_of(nodes, &Node::is<prim::Assign>);
  }

  /// Every link stops all the chips, so one also brings what the next units need, if it is ready.
  void bring(size_t first) {
    const auto now = static_cast<int32_t>(homes_.units[first].unit.begin);
    std::set<Need> needs;
    for (size_t i = first; i < homes_.units.size(); ++i) {
      const std::vector<Need> more = missing(homes_.units[i]);
      const auto is_ready = [&](const Need& need) { return graph_.values[need.first].node < now; };
      if (!std::ranges::all_of(more, is_ready)) break;
      needs.insert(more.begin(), more.end());
      if (changes_states(homes_.units[i])) break;
    }
    for (const auto& [value, chip] : needs) {
      add_channel(homes_.values[value], value, chip, value);
      borrowed_.emplace_back(value, chip);
    }
    add_link(graph_.nodes[now].origin, 0);
  }

  void add_channel(int from, ValueId sent, int to, ValueId received) {
    chips_[from].link.sent.push_back(channels_);
    chips_[from].sent.push_back(chips_[from].copier.get(sent));
    chips_[to].link.received.push_back(channels_++);
    chips_[to].received.push_back(received);
  }

  void add_link(int32_t origin, int replica_distance) {
    for (Chip& chip : chips_) {
      std::vector<TensorType> types;
      types.reserve(chip.received.size());
      for (const ValueId value : chip.received) types.push_back(graph_.type(value));
      chip.link.replica_distance = replica_distance;
      chip.builder.set_origin(origin);
      const auto results =
          chip.builder.add_node(std::exchange(chip.link, {}), std::exchange(chip.sent, {}), types);
      for (size_t i = 0; i < results.size(); ++i) chip.copier.bind(chip.received[i], results[i]);
      chip.received.clear();
    }
    channels_ = 0;
    worked_since_link_ = false;
  }

  void emit(const Homes::Entry& entry) {
    const Node& node = graph_.nodes[entry.unit.begin];
    if (entry.chip != Homes::kEveryChip) {
      chips_[entry.chip].copier.copy(entry.unit);
      worked_since_link_ = worked_since_link_ || !node.is<prim::Assign>();
    } else if (const auto* swap = std::get_if<prim::ReplicaSwap>(&node.primitive)) {
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const int chip = homes_.values[node.outputs[i]];
        add_channel(chip, node.inputs[i], chip, node.outputs[i]);
      }
      add_link(node.origin, swap->distance);
    } else {
      emit_marker(node);
    }
    if (!changes_states(entry)) return;
    for (const auto& [value, chip] : borrowed_) chips_[chip].copier.forget(value);
    borrowed_.clear();
  }

  /// Each chip carries its own values round the loop.
  void emit_marker(const Node& node) {
    // As on the IPU, shards that are not pipelined finish a trip before any starts the next.
    if (node.is<prim::LoopEnd>() && worked_since_link_ && chips_.size() > 1)
      add_link(node.origin, 0);
    for (int chip = 0; chip < std::ssize(chips_); ++chip) {
      std::vector<ValueId> inputs;
      std::vector<ValueId> outputs;
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (homes_.values[node.outputs[i]] != chip) continue;
        inputs.push_back(node.inputs[i]);
        outputs.push_back(node.outputs[i]);
      }
      chips_[chip].copier.copy(node, inputs, outputs);
    }
  }

  Graph finish(int chip) {
    const auto local = [&](std::vector<Port> ports) {
      std::erase_if(ports, [&](const Port& port) { return home_of(port.value) != chip; });
      for (Port& port : ports) port.value = chips_[chip].copier.get(port.value);
      return ports;
    };
    std::vector<Port> outputs = local(graph_.outputs);
    Graph graph = chips_[chip].builder.graph();
    graph.inputs = local(graph_.inputs);
    graph.outputs = std::move(outputs);
    graph.states = local(graph_.states);
    return graph;
  }

  const Graph& graph_;
  Homes homes_;
  std::deque<Chip> chips_;
  std::vector<Need> borrowed_;
  int channels_ = 0;
  bool worked_since_link_ = false;
};

}  // namespace

std::vector<Graph> partition(const Graph& graph, int chips) {
  return Partitioner(graph, chips).run();
}

}  // namespace ipusim
