#include "graph/training/step.h"

#include <algorithm>
#include <bit>
#include <map>

#include "graph/builder.h"
#include "graph/passes/rewrite.h"
#include "graph/training/term.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

using Values = GraphBuilder::Values;
using Kind = AnchorReturn::Kind;

int64_t accumulation_factor(const StepOptions& options) {
  return options.training ? options.training->accumulation_factor : 1;
}

/// An output that stays on the tiles, carried by the loops, until the step ends.
struct HeldOutput {
  Port port;
  AnchorReturn mode;
  size_t slot = 0;  ///< among the carried values; EveryN has its counter in the next
};

class StepBuilder {
 public:
  StepBuilder(const Graph& source, const StepOptions& options)
      : source_(source),
        batches_(options.batches_per_step),
        micro_batches_(accumulation_factor(options)),
        pipelining_(options.pipelining),
        trains_(options.training.has_value()),
        builder_({.origins = source.origins}),
        renamed_(source, builder_) {
    for (const Port& port : source.outputs) {
      const auto given = options.returns.find(port.name);
      const AnchorReturn mode = given == options.returns.end() ? AnchorReturn{} : given->second;
      const bool every = mode.kind == Kind::All || (mode.kind == Kind::EveryN && mode.period == 1);
      if (every || batches_ * micro_batches_ == 1) {
        streamed_.push_back(port);
      } else {
        hold(port, mode);
      }
    }
  }

  Graph build(size_t first_update_node) {
    for (const Port& port : source_.states) renamed_.copy(source_.producer(port.value));
    const Values last =
        repeat(batches_, initial_, pipelining_ && !trains_, [&](const Values& before) {
          const Values after =
              repeat(micro_batches_, before, pipelining_, [&](const Values& carried) {
                copy_range(0, first_update_node);
                return emit_outputs(carried);
              });
          copy_range(first_update_node, source_.nodes.size());
          return after;
        });
    for (const HeldOutput& held : held_) {
      begin_anchor(held.port);
      const ValueId value = builder_.cast(last[held.slot], source_.type(held.port.value).dtype);
      builder_.output(held.port.name, value, held.port.host_dtype);
    }
    return with_ports();
  }

 private:
  Values repeat(int64_t trips, const Values& initial, bool pipelined,
                const GraphBuilder::LoopBody& body) {
    if (trips == 1) return body(initial);
    builder_.begin_origin({"step", "Loop"});
    return builder_.repeat(trips, initial, body, pipelined);
  }

  void copy_range(size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      if (!source_.nodes[i].is<prim::State>()) renamed_.copy(source_.nodes[i]);
    }
  }

  void begin_anchor(const Port& port) { builder_.begin_origin({port.name + "/anchor", "Anchor"}); }

  void hold(const Port& port, const AnchorReturn& mode) {
    TensorType type = source_.type(port.value);
    if (mode.kind == Kind::Sum) {
      if (type.dtype == DType::Bool) {
        fail("the anchor '{}' is a bool, which has no sum: cast it first", printable(port.name));
      }
      if (is_float(type.dtype)) type.dtype = DType::F32;
    } else if (mode.kind == Kind::EveryN) {
      type.shape.insert(type.shape.begin(), batches_ / mode.period * micro_batches_);
    }
    held_.push_back({port, mode, initial_.size()});
    initial_.push_back(builder_.full(type, 0));
    if (mode.kind == Kind::EveryN) initial_.push_back(builder_.full({DType::I32, {}}, 0));
  }

  Values emit_outputs(Values carried) {
    for (const Port& port : streamed_) {
      builder_.set_origin(source_.producer(port.value).origin);
      builder_.output(port.name, renamed_[port.value], port.host_dtype);
    }
    for (const HeldOutput& held : held_) {
      begin_anchor(held.port);
      const ValueId x = renamed_[held.port.value];
      ValueId& kept = carried[held.slot];
      if (held.mode.kind == Kind::Final) {
        kept = x;
      } else if (held.mode.kind == Kind::Sum) {
        kept = builder_.add(builder_.cast(x, builder_.dtype(kept)), kept);
      } else {
        keep_if_due(x, held.mode.period, kept, carried[held.slot + 1]);
      }
    }
    return carried;
  }

  /// `position` counts the micro-batches of a period. In its last batch, x joins the queue.
  void keep_if_due(ValueId x, int64_t period, ValueId& queue, ValueId& position) {
    const auto length = static_cast<double>(period * micro_batches_);
    const Term next = Term(builder_, position) + 1;
    const Term due = less(length - static_cast<double>(micro_batches_), next);
    queue = builder_.branch(
        due.as(builder_, {DType::Bool, {}}), [&] { return Values{pushed(queue, x)}; },
        [&] { return Values{queue}; })[0];
    position = where(equal(next, length), 0, next).as(builder_, builder_.type(position));
  }

  /// Without its first entry, and with x as its last.
  ValueId pushed(ValueId queue, ValueId x) {
    Shape rest = builder_.shape(queue);
    Shape entry = rest;
    std::vector<int64_t> starts(rest.size(), 0);
    --rest[0];
    entry[0] = starts[0] = 1;
    return builder_.concat({builder_.slice(queue, starts, rest), builder_.reshape(x, entry)}, 0);
  }

  /// The ports keep the order that they had.
  Graph with_ports() const {
    Graph graph = builder_.graph();
    graph.inputs = renamed_.ports(source_.inputs);
    graph.states = renamed_.ports(source_.states);
    std::map<std::string_view, size_t> order;
    for (const Port& port : source_.outputs) order.emplace(port.name, order.size());
    std::ranges::sort(graph.outputs, {}, [&](const Port& port) { return order.at(port.name); });
    return graph;
  }

  const Graph& source_;
  int64_t batches_;
  int64_t micro_batches_;  // in each batch
  bool pipelining_;
  bool trains_;
  GraphBuilder builder_;
  Renaming renamed_;
  std::vector<Port> streamed_;
  std::vector<HeldOutput> held_;
  Values initial_;
};

}  // namespace

void check_step_options(const StepOptions& options) {
  const int64_t batches = options.batches_per_step;
  const int64_t factor = accumulation_factor(options);
  if (batches < 1) fail("'Batches per step' must be greater than zero");
  if (factor < 1) fail("the accumulation factor is {}, and must be at least 1", factor);
  if (options.replicas < 1 || !std::has_single_bit(static_cast<unsigned>(options.replicas))) {
    fail("the number of replicas must be a power of two, not {}", options.replicas);
  }
  if (batches > INT32_MAX / factor) {
    fail("a step can have up to {} micro-batches, not {} batches of {}", INT32_MAX, batches,
         factor);
  }
  for (const auto& [name, mode] : options.returns) {
    if (mode.kind == Kind::EveryN && (mode.period < 1 || batches % mode.period != 0)) {
      fail("Return period must be a factor of the number of batches per step");
    }
  }
}

Graph build_step(const Graph& micro_batch, std::optional<size_t> first_update_node,
                 const StepOptions& options) {
  for (const auto& [name, mode] : options.returns) {
    if (std::ranges::count(micro_batch.outputs, name, &Port::name) == 0) {
      fail("'{}' has a return type, but it is neither an output nor an anchor", printable(name));
    }
  }
  return StepBuilder(micro_batch, options)
      .build(first_update_node.value_or(micro_batch.nodes.size()));
}

}  // namespace ipusim
