// In trip t, stage s works on batch t - s, if there is one. A value that a later stage needs waits
// in a queue of states, which moves up one place in each trip. Values change chip together at the
// end of a trip, so within a trip no chip waits for another.
#include <algorithm>

#include "graph/ipus/copier.h"
#include "graph/ipus/shard.h"
#include "graph/ipus/stages.h"

namespace ipusim {
namespace {

using Values = GraphBuilder::Values;

class Pipeliner {
 public:
  explicit Pipeliner(const Graph& graph)
      : graph_(graph), builder_({.origins = graph.origins}), copier_(graph, builder_) {}

  Graph run() {
    for (size_t i = 0; i < graph_.nodes.size();) {
      const auto* loop = std::get_if<prim::LoopBegin>(&graph_.nodes[i].primitive);
      const bool is_pipelined = loop != nullptr && loop->pipelined;
      const Unit unit = is_pipelined ? unit_at(graph_, i) : Unit{i, i + 1};
      if (is_pipelined) {
        rebuild(unit, *loop->trips);
      } else {
        copier_.copy(unit);
      }
      i = unit.end;
    }
    const auto renamed = [&](std::vector<Port> ports) {
      for (Port& port : ports) {
        port.value =
            originals_.contains(port.value) ? originals_[port.value] : copier_.get(port.value);
      }
      return ports;
    };
    std::vector<Port> outputs = renamed(graph_.outputs);
    Graph result = builder_.graph();
    result.inputs = renamed(graph_.inputs);
    result.outputs = std::move(outputs);
    result.states = renamed(graph_.states);
    result.replicas = graph_.replicas;
    return result;
  }

 private:
  struct Queue {
    Values places;                 ///< place k holds the value of k trips ago
    std::map<int, ValueId> reads;  ///< for each later stage that needs it
  };

  ValueId hidden_state(ValueId like) {
    const ValueId state = builder_.add_node(prim::State{}, {}, {graph_.type(like)})[0];
    const std::string& name = graph_.values[like].name;
    builder_.name(state, name.empty() ? "pipeline stash" : name + " (pipeline stash)");
    return state;
  }

  void make_queues() {
    for (int stage = 0; stage < std::ssize(stages_.units); ++stage) {
      for (const Unit unit : stages_.units[stage]) {
        for (const ValueId value : operands_of(graph_, unit)) {
          const auto made = stages_.values.find(value);
          if (made == stages_.values.end() || made->second == stage) continue;
          Queue& queue = queues_[value];
          if (queue.reads.contains(stage)) continue;
          const bool crosses = stages_.chips[stage] != stages_.chips[made->second];
          const int place = stage - made->second - (crosses ? 1 : 0);
          while (std::ssize(queue.places) <= place) queue.places.push_back(hidden_state(value));
          queue.reads[stage] = crosses ? hidden_state(value) : queue.places[place];
          if (crosses) crossings_.emplace_back(queue.reads[stage], queue.places[place]);
        }
      }
    }
  }

  void rebuild(Unit loop, int64_t batches) {
    const Node& begin = graph_.nodes[loop.begin];
    const Node& end = graph_.nodes[loop.end - 1];
    stages_ = find_stages(graph_, loop);
    const int64_t count = std::ssize(stages_.units);
    builder_.begin_origin({"pipeline", "Loop"});
    origin_ = static_cast<int32_t>(builder_.graph().origins.size() - 1);
    make_queues();
    // Carried values become states too, which only their own stage changes.
    for (size_t i = 0; i < begin.outputs.size(); ++i) {
      const ValueId state = hidden_state(begin.outputs[i]);
      copier_.bind(begin.outputs[i], state);
      copier_.bind(end.outputs[i], state);
    }
    Values first_batches;
    for (int64_t stage = 0; stage < count; ++stage) {
      first_batches.push_back(builder_.full({DType::I32, {}}, static_cast<double>(-stage)));
    }
    for (size_t i = 0; i < begin.outputs.size(); ++i) {
      builder_.repeat(1, {}, [&](const Values&) {
        assign(copier_.get(begin.outputs[i]), copier_.get(begin.inputs[i]));
        return Values{};
      });
    }
    builder_.set_origin(origin_);
    builder_.repeat(batches + count - 1, first_batches, [&](Values batch) {
      for (int stage = 0; stage < count; ++stage) {
        emit_stage(stage, batch[stage], batches, begin, end);
        batch[stage] = builder_.add(batch[stage], builder_.full_like(batch[stage], 1));
      }
      for (const auto& [to, from] : crossings_) assign(to, from);
      return batch;
    });
  }

  void assign(ValueId state, ValueId value) {
    builder_.set_origin(origin_);
    builder_.assign(state, value);
  }

  void emit_stage(int stage, ValueId batch, int64_t batches, const Node& begin, const Node& end) {
    builder_.begin_origin({.name = "pipeline/stage" + std::to_string(stage),
                           .type = "If",
                           .placement = {.ipu = stages_.chips[stage]}});
    const int32_t origin = builder_.graph().origins.size() - 1;
    const auto marker = [&](Primitive primitive, Values inputs) {
      builder_.set_origin(origin);
      builder_.add_node(std::move(primitive), std::move(inputs), {});
    };
    // As an unsigned number, a batch before the first is past the last.
    const ValueId number = builder_.cast(batch, DType::U32);
    const ValueId limit = builder_.full_like(number, static_cast<double>(batches));
    marker(prim::IfBegin{batches}, {builder_.elementwise(ElementwiseOp::Less, {number, limit})});
    for (const auto& [value, queue] : queues_) {
      if (!queue.reads.contains(stage)) continue;
      originals_.try_emplace(value, copier_.get(value));
      copier_.bind(value, queue.reads.at(stage));
    }
    for (const Unit unit : stages_.units[stage]) copier_.copy(unit);
    for (size_t i = 0; i < begin.outputs.size(); ++i) {
      if (stages_.values.at(begin.outputs[i]) != stage) continue;
      assign(copier_.get(begin.outputs[i]), copier_.get(end.inputs[i]));
    }
    advance_queues(stage, true);
    marker(prim::Else{}, {});
    advance_queues(stage, false);
    marker(prim::IfEnd{}, {});
  }

  void advance_queues(int stage, bool is_active) {
    for (const auto& [value, queue] : queues_) {
      if (stages_.values.at(value) != stage) continue;
      if (is_active) assign(queue.places[0], copier_.get(value));
      for (size_t i = 1; i < queue.places.size(); ++i) assign(queue.places[i], queue.places[i - 1]);
    }
  }

  const Graph& graph_;
  GraphBuilder builder_;
  NodeCopier copier_;
  Stages stages_;
  int32_t origin_ = Origin::kNone;
  std::map<ValueId, Queue> queues_;
  std::vector<std::pair<ValueId, ValueId>> crossings_;  ///< a state, and its source on another chip
  std::map<ValueId, ValueId> originals_;                ///< of values that now stand for a queue
};

}  // namespace

Graph pipeline(const Graph& graph) { return Pipeliner(graph).run(); }

}  // namespace ipusim
