// Checkpoints and changes of IPU or stage cut the forward pass into segments. The backward pass of
// a segment recomputes only that segment's values, so nothing is recomputed twice or elsewhere.
#include "graph/training/recompute.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/passes/rewrite.h"

namespace ipusim {
namespace {

using Values = GraphBuilder::Values;

/// A node's statistics, such as a norm's means, are kept if they are this much smaller than what
/// they sum up: their code would take more memory than they do.
constexpr int64_t kStatisticRatio = 16;

/// Whether it gives the same results when it runs again.
bool is_repeatable(const Node& node) {
  return node.is<prim::Elementwise, prim::Reduce, prim::Convolution, prim::Select,
                 prim::WindowReduce, prim::WindowSpread, prim::Gather, prim::Scatter>();
}

bool same_place(const Origin& a, const Origin& b) {
  return a.placement.ipu == b.placement.ipu && a.placement.stage == b.placement.stage;
}

/// Decides which values the backward pass does not keep.
class RecomputePlan {
 public:
  RecomputePlan(const Graph& graph, Recomputation policy, const RecomputeMarks& marks)
      : graph_(graph), marks_(marks), ops_(graph.origins.size()), dropped_(graph.values.size()) {
    survey_ops();
    const bool has_checkpoints = std::ranges::any_of(
        marks, [](const auto& mark) { return mark.second == RecomputeMark::Checkpoint; });
    if (policy == Recomputation::Norms) choose_norms();
    if (has_checkpoints || (policy != Recomputation::Marked && policy != Recomputation::Norms)) {
      choose_segments(policy);
    }
    for (const auto& [origin, mark] : marks) ops_[origin].chosen = mark == RecomputeMark::Recompute;
    drop_values(find_pinned());
  }

  bool drops_nothing() const { return std::ranges::count(dropped_, true) == 0; }

  /// Whether the backward pass of the model's node `reader` computes this value again.
  bool recomputes(int32_t reader, ValueId value) const {
    if (!dropped_[value]) return false;
    const int32_t maker = graph_.producer(value).origin;
    return ops_[maker].segment == ops_[reader].segment &&
           same_place(graph_.origins[maker], graph_.origins[reader]);
  }

 private:
  /// A node of the model.
  struct Op {
    bool chosen = false;
    int segment = 0;
    bool is_elementwise = true;
    int64_t elements = 0;  ///< of the largest value that it computes
    int64_t reduced = 0;   ///< the elements of the largest that it reduces
  };

  bool in_model(const Node& node) const {
    return node.origin != Origin::kNone && graph_.origins[node.origin].in_model;
  }
  bool is_kept_by_mark(int32_t origin) const {
    return marks_.contains(origin) && marks_.at(origin) != RecomputeMark::Recompute;
  }
  int64_t elements(ValueId value) const { return element_count(graph_.type(value).shape); }

  void survey_ops() {
    for (int32_t origin = 0; origin < std::ssize(ops_); ++origin) {
      if (graph_.origins[origin].in_model) order_.push_back(origin);
    }
    for (const Node& node : graph_.nodes) {
      if (!in_model(node) || !is_repeatable(node)) continue;
      Op& op = ops_[node.origin];
      op.is_elementwise = op.is_elementwise && node.is<prim::Elementwise>();
      op.elements = std::max(op.elements, elements(node.outputs[0]));
      if (node.is<prim::Reduce>()) op.reduced = std::max(op.reduced, elements(node.inputs[0]));
    }
  }

  void choose_norms() {
    bool follows_norm = false;
    for (const int32_t origin : order_) {
      Op& op = ops_[origin];
      if (op.elements == 0) continue;
      const bool is_norm = graph_.origins[origin].type.ends_with("Normalization");
      op.chosen = is_norm || (follows_norm && op.is_elementwise);
      follows_norm = is_norm;
    }
  }

  void choose_segments(Recomputation policy) {
    // With n equal nodes, segments of √n keep the fewest values at a time.
    double share = INFINITY;
    if (policy == Recomputation::Balanced) {
      double total = 0;
      for (const Op& op : ops_) total += static_cast<double>(op.elements);
      share = total / std::sqrt(std::ranges::count_if(ops_, &Op::elements));
    }
    int segment = 0;
    double size = 0;
    for (const int32_t origin : order_) {
      ops_[origin].segment = segment;
      size += static_cast<double>(ops_[origin].elements);
      if (!is_kept_by_mark(origin) && size < share) continue;
      ++segment;
      size = 0;
    }
    // The backward pass begins with the last segment, so dropping that would save nothing.
    const auto last = std::find_if(order_.rbegin(), order_.rend(),
                                   [&](int32_t origin) { return ops_[origin].elements > 0; });
    if (last == order_.rend()) return;
    for (const int32_t origin : order_) {
      const bool is_last = ops_[origin].segment == ops_[*last].segment &&
                           same_place(graph_.origins[origin], graph_.origins[*last]);
      if (!is_last || policy == Recomputation::All) ops_[origin].chosen = true;
    }
  }

  /// What stays in memory anyway: outputs, checkpoints, and values that skip over a checkpoint.
  std::vector<bool> find_pinned() const {
    std::vector<bool> pinned(graph_.values.size());
    for (const Port& output : graph_.outputs) pinned[output.value] = true;
    for (size_t i = graph_.nodes.size(); i-- > 0;) {
      const Node& node = graph_.nodes[i];
      if (!in_model(node)) continue;
      if (node.is<prim::Identity>() && is_kept_by_mark(node.origin)) pinned[node.outputs[0]] = true;
      const bool pins_operands = node.is_view() && pinned[node.outputs[0]];
      for (const ValueId input : node.inputs) {
        const Node& maker = graph_.producer(input);
        if (!in_model(maker)) continue;
        const bool skips = ops_[maker.origin].segment != ops_[node.origin].segment &&
                           same_place(graph_.origins[maker.origin], graph_.origins[node.origin]);
        if (pins_operands || skips) pinned[input] = true;
      }
    }
    return pinned;
  }

  /// The states that each micro-batch changes. In a pipeline, they have moved on by the time of
  /// its backward pass.
  std::vector<bool> find_changing_states() const {
    std::vector<bool> changing(graph_.values.size());
    for (const Node& node : graph_.nodes) {
      if (node.origin != Origin::kNone && graph_.origins[node.origin].forward != Origin::kNone)
        break;
      if (node.is<prim::Assign>()) changing[node.inputs[0]] = true;
    }
    return changing;
  }

  void drop_values(const std::vector<bool>& pinned) {
    std::vector<bool> changing = find_changing_states();
    std::vector<bool> constant(graph_.values.size());
    for (const Node& node : graph_.nodes) {
      const auto reads = [&](const std::vector<bool>& flags) {
        return std::ranges::count_if(node.inputs, [&](ValueId input) { return flags[input]; });
      };
      for (const ValueId output : node.outputs) {
        constant[output] = node.is<prim::Constant>() ||
                           (!node.inputs.empty() && reads(constant) == std::ssize(node.inputs));
        if (node.is_view()) changing[output] = reads(changing) > 0;
        if (!in_model(node) || pinned[output] || constant[output] || reads(changing) > 0) continue;
        const Op& op = ops_[node.origin];
        dropped_[output] = node.is_view() ? reads(dropped_) > 0
                                          : op.chosen && is_repeatable(node) &&
                                                elements(output) > op.reduced / kStatisticRatio;
      }
    }
  }

  const Graph& graph_;
  const RecomputeMarks& marks_;
  std::vector<Op> ops_;         ///< by origin
  std::vector<int32_t> order_;  ///< the origins that are in the model
  std::vector<bool> dropped_;
};

/// The rule that copies a graph, with what the backward pass needs again.
class Recomputer {
 public:
  Recomputer(const Graph& graph, const RecomputePlan& plan)
      : graph_(graph), plan_(plan), firsts_(graph.values.size()) {}

  Values operator()(GraphBuilder& builder, const Node& node, Values inputs) {
    const int32_t reader =
        node.origin == Origin::kNone ? Origin::kNone : graph_.origins[node.origin].forward;
    if (reader != Origin::kNone) {
      for (const int32_t index : missing_nodes(reader, node)) {
        repeat(builder, reader, graph_.nodes[index]);
      }
      inputs = operands(reader, node);
      builder.set_origin(node.origin);
    }
    Values results = copy_node(builder, graph_, node, inputs);
    for (size_t i = 0; i < results.size(); ++i) firsts_[node.outputs[i]] = results[i];
    return results;
  }

 private:
  std::set<int32_t> missing_nodes(int32_t reader, const Node& node) const {
    std::set<int32_t> missing;
    for (Values wanted = node.inputs; !wanted.empty();) {
      const ValueId value = wanted.back();
      wanted.pop_back();
      if (!plan_.recomputes(reader, value) || copies_.contains(value)) continue;
      if (!missing.insert(graph_.values[value].node).second) continue;
      const Values& inputs = graph_.producer(value).inputs;
      wanted.insert(wanted.end(), inputs.begin(), inputs.end());
    }
    return missing;
  }

  Values operands(int32_t reader, const Node& node) const {
    Values inputs = node.inputs;
    for (ValueId& input : inputs) {
      input = plan_.recomputes(reader, input) ? copies_.at(input) : firsts_[input];
    }
    return inputs;
  }

  /// The copy goes wherever its first reader does, even if the model is split up later.
  void repeat(GraphBuilder& builder, int32_t reader, const Node& node) {
    if (const auto known = origins_.find(node.origin); known != origins_.end()) {
      builder.set_origin(known->second);
    } else {
      const Origin& first = graph_.origins[node.origin];
      builder.begin_origin({.name = first.name + "/recompute",
                            .type = first.type,
                            .forward = reader,
                            .repeats = node.origin});
      origins_[node.origin] = builder.origin();
    }
    const Values results = copy_node(builder, graph_, node, operands(reader, node));
    for (size_t i = 0; i < results.size(); ++i) {
      copies_[node.outputs[i]] = results[i];
      const std::string& name = graph_.values[node.outputs[i]].name;
      if (!name.empty()) builder.name(results[i], name + " (recomputed)");
    }
  }

  const Graph& graph_;
  const RecomputePlan& plan_;
  // What the old graph's values and origins have become.
  Values firsts_;
  std::map<ValueId, ValueId> copies_;
  std::map<int32_t, int32_t> origins_;
};

}  // namespace

Graph recompute(const Graph& graph, Recomputation policy, const RecomputeMarks& marks) {
  const RecomputePlan plan(graph, policy, marks);
  return plan.drops_nothing() ? graph : rewrite(graph, Recomputer(graph, plan));
}

}  // namespace ipusim
