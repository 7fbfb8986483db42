#include "codegen/ops/elementwise/fusion.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "codegen/ops/elementwise/evaluate.h"
#include "codegen/program/scalar_word.h"
#include "graph/elementwise_table.h"

namespace ipusim {
namespace {

using elementwise::BoundExpression;
using elementwise::Term;

/// Beyond this many nodes, fusing saves little, and the code of each tile grows.
constexpr size_t kMaxFusedNodes = 32;

/// The word that tiles hold for a value that is one constant throughout.
std::optional<uint32_t> constant_word(const Graph& graph, ValueId value) {
  const Node* node = &graph.producer(value);
  // Folding leaves few views of a constant, and other chains of views may be very long.
  constexpr int kMostViews = 8;
  for (int views = 0; views < kMostViews; ++views) {
    if (!node->is<prim::Broadcast, prim::Reshape, prim::Transpose, prim::Slice>()) break;
    node = &graph.producer(node->inputs[0]);
  }
  const auto* constant = std::get_if<prim::Constant>(&node->primitive);
  if (constant == nullptr || element_count(constant->value->type.shape) != 1) return std::nullopt;
  return scalar_word(to_device_storage(*constant->value, "a constant"));
}

/// The expression of a node and the deferred nodes behind it.
class Fused {
 public:
  Fused(const Graph& graph, const std::vector<bool>& deferred, const Node& root)
      : graph_(graph), deferred_(deferred) {
    add_node(root);
  }

  bool fits() const {
    return expression.inputs.size() <= elementwise::kMaxInputs && nodes.size() <= kMaxFusedNodes;
  }

  BoundExpression expression;
  std::vector<const Node*> nodes;

 private:
  int32_t add(Term term) {
    expression.terms.push_back(std::move(term));
    return static_cast<int32_t>(expression.terms.size() - 1);
  }

  int32_t add_node(const Node& node) {
    nodes.push_back(&node);
    Term term{.dtype = graph_.type(node.outputs[0]).dtype,
              .op = std::get<prim::Elementwise>(node.primitive).op};
    for (const ValueId input : node.inputs) term.operands.push_back(term_for(input));
    // f32 holds every f16 exactly, and every integer that is within f16's range.
    const DType from = graph_.type(node.inputs[0]).dtype;
    if (term.op == ElementwiseOp::Cast && is_float(from) != is_float(term.dtype) &&
        (from == DType::F16 || term.dtype == DType::F16)) {
      term.operands = {add({.dtype = DType::F32, .operands = term.operands})};
    }
    if (term.op == ElementwiseOp::Where && is_float(term.dtype)) {
      term.operands[0] = mask_for(term.operands[0], term.dtype);
    }
    if (elementwise_rule(term.op).has(ElementwiseRule::kCompares) && is_float(from)) {
      term.dtype = from;
      return add_bit_cast(add(std::move(term)), DType::Bool);
    }
    return add(std::move(term));
  }

  int32_t add_bit_cast(int32_t operand, DType dtype) {
    return add({.dtype = dtype, .op = ElementwiseOp::BitCast, .operands = {operand}});
  }

  /// A comparison's own mask saves the way through the main pipe and memory.
  int32_t mask_for(int32_t condition, DType dtype) {
    const Term& term = expression.terms[condition];
    if (term.op == ElementwiseOp::BitCast && expression.terms[term.operands[0]].dtype == dtype) {
      return term.operands[0];
    }
    return add_bit_cast(condition, dtype);
  }

  int32_t add_leaf(ValueId value) {
    const DType dtype = graph_.type(value).dtype;
    const std::optional<uint32_t> word = constant_word(graph_, value);
    if (!word) {
      expression.inputs.push_back(value);
      return add({Term::Kind::Input, dtype, static_cast<int32_t>(expression.inputs.size() - 1)});
    }
    if (*word == 0) return add({Term::Kind::Zero, dtype});
    expression.scalars.push_back(*word);
    return add({Term::Kind::Scalar, dtype, static_cast<int32_t>(expression.scalars.size() - 1)});
  }

  int32_t term_for(ValueId value) {
    if (const auto known = terms_.find(value); known != terms_.end()) return known->second;
    const int32_t term = deferred_[value] ? add_node(graph_.producer(value)) : add_leaf(value);
    terms_.emplace(value, term);
    return term;
  }

  const Graph& graph_;
  const std::vector<bool>& deferred_;
  std::map<ValueId, int32_t> terms_;
};

/// Which values have all their uses in one elementwise expression.
std::vector<bool> find_deferrable(const Graph& graph) {
  constexpr ValueId kUnused = -1;
  // The stored value that each is computed for: itself, unless it can be deferred.
  std::vector<ValueId> roots(graph.values.size(), kUnused);
  for (const Port& output : graph.outputs) roots[output.value] = output.value;
  std::vector<bool> deferrable(graph.values.size());
  // Work stays on its side of a scope's edge, beyond which its operands may have changed.
  int32_t next_edge = INT32_MAX;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->opens_scope() || node->closes_scope()) {
      next_edge = static_cast<int32_t>(&*node - graph.nodes.data());
    }
    std::optional<ValueId> root;
    if (node->is<prim::Elementwise>()) {
      const ValueId result = node->outputs[0];
      const bool is_near = roots[result] != kUnused && graph.values[roots[result]].node < next_edge;
      root = is_near ? roots[result] : result;
      deferrable[result] = root != result;
    }
    for (const ValueId input : node->inputs) {
      roots[input] = roots[input] == kUnused || roots[input] == root ? root.value_or(input) : input;
    }
  }
  return deferrable;
}

}  // namespace

ElementwiseLowering::ElementwiseLowering(Lowering& lowering)
    : lowering_(lowering),
      may_defer_(find_deferrable(lowering.graph())),
      deferred_(may_defer_.size()),
      counted_(may_defer_.size()) {}

void ElementwiseLowering::lower(const Node& node) {
  if (may_defer_[node.outputs[0]]) {
    make_room_for(node);
    deferred_[node.outputs[0]] = true;
  } else {
    emit(node);
  }
}

void ElementwiseLowering::make_room_for(const Node& node) {
  const Graph& graph = lowering_.graph();
  const auto size = [&](ValueId value) -> size_t {
    return deferred_[value] ? Fused(graph, deferred_, graph.producer(value)).nodes.size() : 0;
  };
  while (!Fused(graph, deferred_, node).fits()) {
    emit(graph.producer(std::ranges::max(node.inputs, {}, size)));
  }
}

void ElementwiseLowering::emit(const Node& node) {
  make_room_for(node);
  const Fused fused(lowering_.graph(), deferred_, node);
  Program& program = lowering_.program();
  const int32_t interrupted = program.current_op();
  program.work_on(node.origin);
  elementwise::evaluate(lowering_, fused.expression, node.outputs[0], account_for(fused.nodes));
  program.work_on(interrupted);
  deferred_[node.outputs[0]] = false;
}

int64_t ElementwiseLowering::account_for(const std::vector<const Node*>& nodes) {
  // Casts move data, and mostly stand for the rounding of another op, so they count for nothing.
  std::map<int32_t, int64_t> flops;
  for (const Node* node : nodes) {
    const ValueId result = node->outputs[0];
    if (counted_[result]) continue;
    counted_[result] = true;
    const bool is_cast = std::get<prim::Elementwise>(node->primitive).op == ElementwiseOp::Cast;
    flops[node->origin] += is_cast ? 0 : element_count(lowering_.graph().type(result).shape);
  }
  Program& program = lowering_.program();
  const int32_t host = program.current_op();
  for (const auto& [op, count] : flops) {
    if (op == host || op == StepLabel::kNoOp) continue;
    OpLabel& guest = program.ops[op];
    program.steps.push_back({ComputeSet{}, guest.name + "/fused", op, count});
    if (guest.plan.empty() && host != StepLabel::kNoOp) {
      guest.plan = "fused into " + program.ops[host].name;
    }
  }
  return flops[host];
}

}  // namespace ipusim
