// Ops with subgraphs.
#include <algorithm>

#include "graph/ops/operands.h"
#include "graph/ops/registry.h"
#include "graph/proto/proto.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

using Values = GraphBuilder::Values;

/// Each loop imports its body twice, and so doubles the work on those inside it.
constexpr int kMaxLoopNesting = 10;

Values inputs_from(OpCall& node, int first) {
  Values values;
  for (int i = first; i < node.input_count(); ++i) values.push_back(node.input(i));
  return values;
}

ValueId as_condition(GraphBuilder& b, ValueId x) {
  if (b.dtype(x) != DType::Bool || element_count(b.shape(x)) != 1) {
    fail("a condition must be one bool, not {}", to_string(b.type(x)));
  }
  return b.reshape(x, {});
}

ValueId as_trip_count(GraphBuilder& b, ValueId x) {
  if (device_type(b.dtype(x)) != DType::I32 || element_count(b.shape(x)) != 1) {
    fail("the trip count must be one signed integer, not {}", to_string(b.type(x)));
  }
  return b.cast(b.reshape(x, {}), DType::I64);
}

std::optional<int64_t> known_integer(const GraphBuilder& b, ValueId scalar) {
  const std::optional<long double> value = known_value(b, scalar);
  return value ? std::optional(static_cast<int64_t>(*value)) : std::nullopt;
}

std::vector<ValueId> call(OpCall& node, GraphBuilder& /*b*/) {
  return node.import_subgraph(node.subgraph("callee"), inputs_from(node, 0));
}

std::vector<ValueId> branch(OpCall& node, GraphBuilder& b) {
  const ValueId condition = as_condition(b, node.input(0));
  const GraphProto& if_true = node.subgraph("then_branch");
  const GraphProto& if_false = node.subgraph("else_branch");
  if (const std::optional<int64_t> known = known_integer(b, condition)) {
    return node.import_subgraph(*known != 0 ? if_true : if_false, {});
  }
  return b.branch(
      condition, [&] { return node.import_subgraph(if_true, {}); },
      [&] { return node.import_subgraph(if_false, {}); });
}

int loop_nesting(const GraphProto& graph) {
  int deepest = 0;
  for (const NodeProto& node : graph.nodes) {
    for (const Subgraph& inner : node.subgraphs()) {
      deepest = std::max(deepest, loop_nesting(*inner) + (node.op_type == "Loop" ? 1 : 0));
    }
  }
  return deepest;
}

bool has_scan_outputs(const NodeProto& loop) {
  return loop.outputs.size() + 2 > loop.inputs.size();
}

/// The loop on the device carries the model's values, then the scan outputs as far as they are
/// filled, and then the trip's number if anything needs it.
class LoopImporter {
 public:
  LoopImporter(OpCall& node, GraphBuilder& b)
      : node_(node), b_(b), body_(node.subgraph("body")), initial_(inputs_from(node, 2)) {
    if (const auto limit = node.optional_input(0)) limit_ = as_trip_count(b, *limit);
    if (const auto condition = node.optional_input(1)) condition_ = as_condition(b, *condition);
    if (body_.inputs.size() != initial_.size() + 2 || body_.outputs.size() <= initial_.size()) {
      fail("to carry {} values, the body needs {} inputs and at least {} outputs, not {} and {}",
           initial_.size(), initial_.size() + 2, initial_.size() + 1, body_.inputs.size(),
           body_.outputs.size());
    }
    if (loop_nesting(body_) >= kMaxLoopNesting) {
      fail("loops can be nested only {} deep", kMaxLoopNesting);
    }
    survey_body();
  }

  Values import() {
    const std::optional<int64_t> trips = known_trips();
    if (trips) return counted_loop(*trips);
    if (!scan_types_.empty()) {
      fail(
          "its scan outputs need a number of trips that is known when compiling: give it a "
          "constant trip count and a condition that stays true");
    }
    return conditional_loop();
  }

 private:
  struct Trip {
    ValueId go_on = 0;
    Values carried;
    Values scanned;
  };

  /// A scalar in the form that the body declares for its input.
  ValueId as_declared(ValueId scalar, const ValueInfoProto& input) {
    if (input.element_type != 0) scalar = b_.cast(scalar, declared_dtype(input, "input"));
    return b_.reshape(scalar, Shape(input.shape && !input.shape->empty() ? 1 : 0, 1));
  }

  Trip import_trip(ValueId number, const Values& carried) {
    const ValueId going = b_.full({DType::Bool, {}}, 1);
    Values arguments{as_declared(number, body_.inputs[0]), as_declared(going, body_.inputs[1])};
    arguments.insert(arguments.end(), carried.begin(), carried.begin() + std::ssize(initial_));
    const Values results = node_.import_subgraph(body_, arguments);
    const auto first_scanned = results.begin() + 1 + std::ssize(initial_);
    return {condition_ ? as_condition(b_, results[0]) : going,
            {results.begin() + 1, first_scanned},
            {first_scanned, results.end()}};
  }

  /// What the loop must carry depends on the body, so that is imported once on trial.
  void survey_body() {
    const GraphBuilder::Mark before = b_.mark();
    Values carried = initial_;
    carried.push_back(first_number());
    b_.repeat(1, carried, [&](const Values& values) {
      Trip trip = import_trip(values.back(), values);
      goes_on_ = known_integer(b_, trip.go_on);
      for (const ValueId value : trip.scanned) scan_types_.push_back(b_.type(value));
      trip.carried.push_back(values.back());
      return trip.carried;
    });
    b_.rewind(before);
  }

  bool body_reads_number() const {
    const std::string& name = body_.inputs[0].name;
    const auto reads = [&](const NodeProto& node) {
      return std::ranges::count(node.names_read(), name) > 0;
    };
    return std::ranges::any_of(body_.nodes, reads) ||
           std::ranges::count(body_.outputs, name, &ValueInfoProto::name) > 0;
  }

  std::optional<int64_t> known_limit() const {
    return limit_ ? known_integer(b_, *limit_) : INT64_MAX;
  }

  std::optional<int64_t> known_trips() const {
    const std::optional<int64_t> limit = known_limit();
    const std::optional<int64_t> starts = condition_ ? known_integer(b_, *condition_) : 1;
    if (starts == 0 || limit.value_or(1) <= 0) return 0;
    if (goes_on_ == 1 && limit == INT64_MAX) {
      fail("it would never end: it needs a trip count, or a condition that can become false");
    }
    if (!starts || !limit) return {};
    if (limit == 1 || goes_on_ == 0) return 1;
    return goes_on_ == 1 ? limit : std::nullopt;
  }

  ValueId first_number() { return b_.full({DType::I64, {}}, 0); }
  ValueId next_number(ValueId number) { return b_.add(number, b_.full_like(number, 1)); }

  Values counted_loop(int64_t trips) {
    Values initial = initial_;
    for (TensorType type : scan_types_) {
      type.shape.insert(type.shape.begin(), trips);
      initial.push_back(b_.full(type, 0));
    }
    const bool counts = !scan_types_.empty() || body_reads_number();
    if (counts) initial.push_back(first_number());
    Values last = b_.repeat(trips, initial, [&](const Values& values) {
      const ValueId number = counts ? values.back() : first_number();
      auto [go_on, next, scanned] = import_trip(number, values);
      for (const ValueId slice : scanned) {
        next.push_back(b_.index_update(values[next.size()], 0, number, slice));
      }
      if (counts) next.push_back(next_number(number));
      return next;
    });
    if (counts) last.pop_back();
    return last;
  }

  Values conditional_loop() {
    // Exporters write INT64_MAX for a loop that only its condition ends.
    const bool is_limited = known_limit().value_or(0) <= INT32_MAX;
    const auto may_run = [&](std::optional<ValueId> condition, ValueId number) {
      if (!is_limited) return condition.value_or(b_.full({DType::Bool, {}}, 1));
      const ValueId within = b_.less(number, *limit_);
      return condition ? b_.bit_and(*condition, within) : within;
    };
    if (!is_limited && goes_on_ == 1) fail("a loop can count up to {} trips", INT32_MAX);
    Values initial{may_run(condition_, first_number()), first_number()};
    initial.insert(initial.end(), initial_.begin(), initial_.end());
    const Values last = b_.repeat_while(initial, [&](const Values& values) {
      Trip trip = import_trip(values[1], {values.begin() + 2, values.end()});
      const ValueId number = next_number(values[1]);
      trip.carried.insert(trip.carried.begin(), {may_run(trip.go_on, number), number});
      return trip.carried;
    });
    return {last.begin() + 2, last.end()};
  }

  OpCall& node_;
  GraphBuilder& b_;
  const GraphProto& body_;
  Values initial_;
  std::optional<ValueId> limit_;
  std::optional<ValueId> condition_;  ///< without it, the body's condition is ignored
  std::optional<int64_t> goes_on_;    ///< the body's condition, if it is the same in every trip
  std::vector<TensorType> scan_types_;
};

std::vector<ValueId> loop(OpCall& node, GraphBuilder& b) { return LoopImporter(node, b).import(); }

}  // namespace

std::vector<OpDefinition> control_flow_ops() {
  return {
      {&kOnnx,
       "If",
       branch,
       {},
       "Any type. Unless the condition is constant, both branches give the same shapes."},
      {&kOnnx,
       "Loop",
       loop,
       {0, 1},
       "Any type. Carried values keep their shapes. Only with scan outputs must the trip count and "
       "the condition be known when compiling.",
       {},
       has_scan_outputs},
      {&kGraphcore, "Call", call, {}, "Any type. The callee is inlined."},
  };
}

}  // namespace ipusim::onnx
