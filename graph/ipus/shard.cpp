#include "graph/ipus/shard.h"

#include <algorithm>

#include "graph/ipus/units.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

/// States come before all the model's nodes and pins after, and not where their origins work.
bool takes_a_place(const Graph& graph, const Node& node) {
  return node.origin != Origin::kNone && graph.origins[node.origin].in_model &&
         !is_floating(node) && !node.is<prim::State, prim::Pin>();
}

/// What each of the model's nodes adds to a chip: the weights that it is first to read, and its
/// results, which training keeps for the backward pass.
std::vector<double> bytes_by_origin(const Graph& graph) {
  const bool trains = std::ranges::any_of(
      graph.origins, [](const Origin& origin) { return origin.forward != Origin::kNone; });
  const auto bytes = [&](ValueId value) {
    const TensorType& type = graph.type(value);
    return static_cast<double>(element_count(type.shape)) * device_size_of(type.dtype);
  };
  std::vector<double> result(graph.origins.size());
  std::vector<bool> counted(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (!takes_a_place(graph, node)) continue;
    for (ValueId input : node.inputs) {
      while (is_floating(graph.producer(input)) && !graph.producer(input).inputs.empty()) {
        input = graph.producer(input).inputs[0];
      }
      if (counted[input] || !graph.producer(input).is<prim::Constant, prim::State>()) continue;
      counted[input] = true;
      result[node.origin] += bytes(input) * (trains ? 4 : 1);
    }
    for (const ValueId output : node.outputs)
      result[node.origin] += bytes(output) / (trains ? 1 : 16);
  }
  return result;
}

bool is_pipelined(const Node& node) {
  const auto* loop = std::get_if<prim::LoopBegin>(&node.primitive);
  return loop != nullptr && loop->pipelined;
}

/// Loops with a trip count are the only scopes that can span chips, and not from within a stage.
bool must_stay_together(const Node& node, bool in_pipeline) {
  const auto* loop = std::get_if<prim::LoopBegin>(&node.primitive);
  return loop != nullptr ? in_pipeline || !loop->trips : node.is<prim::IfBegin>();
}

}  // namespace

void place_evenly(Graph& graph, int chips) {
  const std::vector<double> bytes = bytes_by_origin(graph);
  double total = 0;
  for (const double each : bytes) total += each;
  double placed = 0;
  int chip = 0;
  size_t pipeline_end = 0;
  for (size_t begin = 0; begin < graph.nodes.size();) {
    const bool is_whole_scope = must_stay_together(graph.nodes[begin], begin < pipeline_end);
    const Unit unit = is_whole_scope ? unit_at(graph, begin) : Unit{begin, begin + 1};
    if (is_pipelined(graph.nodes[begin])) pipeline_end = unit_at(graph, begin).end;
    std::vector<Origin*> origins;
    double size = 0;
    for (; begin < unit.end; ++begin) {
      if (!takes_a_place(graph, graph.nodes[begin])) continue;
      const int32_t index = graph.nodes[begin].origin;
      Origin& origin = graph.origins[index];
      const bool is_new = !origin.placement.ipu;
      // A scope takes along what its own node worked out before it, such as the first condition.
      if (is_new || is_whole_scope) origins.push_back(&origin);
      if (!is_new) continue;
      origin.placement.ipu = chip;
      size += bytes[index];
    }
    if (placed > 0 && chip + 1 < chips && placed + size / 2 > total * (chip + 1) / chips) ++chip;
    for (Origin* origin : origins) origin->placement.ipu = chip;
    placed += size;
  }
}

std::vector<Graph> shard(Graph graph, int ipus) {
  if (ipus % graph.replicas != 0) {
    fail("{} cannot be shared by {}: the number of IPUs must be a multiple of that",
         counted(ipus, "IPU"), counted(graph.replicas, "replica"));
  }
  const int chips = ipus / graph.replicas;
  bool is_placed = false;
  for (const Origin& origin : graph.origins) {
    if (!origin.placement.ipu) continue;
    is_placed = true;
    if (*origin.placement.ipu < chips) continue;
    fail("node '{}' asks for IPU {}, but {} has {}; try more IPUs", printable(origin.name),
         *origin.placement.ipu, graph.replicas > 1 ? "each replica" : "the device",
         counted(chips, "IPU"));
  }
  if (!is_placed && chips > 1) place_evenly(graph, chips);
  if (std::ranges::any_of(graph.nodes, is_pipelined)) graph = pipeline(graph);
  if (ipus > 1) return partition(graph, chips);
  std::vector<Graph> alone;
  alone.push_back(std::move(graph));
  return alone;
}

}  // namespace ipusim
