// Every f32 value is built in both types. Each node picks the one that it needs, and the rest die.
#include "graph/passes/precision.h"

#include <algorithm>
#include <cmath>

#include "graph/conv_shape.h"
#include "graph/elementwise_table.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewrite.h"
#include "support/error.h"
#include "support/float_formats.h"
#include "support/text.h"

namespace ipusim {
namespace {

using Values = std::vector<ValueId>;

constexpr float kLargestHalf = 65504;
constexpr float kSmallestNormalHalf = 0x1p-14;

/// What stands for an f32 value in the new graph. A missing one is cast from the other.
struct Versions {
  ValueId single = kDropped;
  ValueId half = kDropped;
  bool is_weight = false;     ///< a constant or a state, or a view of one
  bool needs_single = false;  ///< whatever reads it computes in f32
  bool is_wide = false;       ///< f16 may lack its range, so it is not rounded even between nodes
};

struct Uses {
  bool is_inner = false;  ///< the user's node that makes it goes on to compute with it
  bool only_summed = true;
  bool is_output = false;
};

std::optional<ElementwiseOp> elementwise_op(const Node& node) {
  const auto* elementwise = std::get_if<prim::Elementwise>(&node.primitive);
  return elementwise == nullptr ? std::nullopt : std::optional(elementwise->op);
}

std::optional<prim::ReduceOp> reduce_op(const Node& node) {
  const auto* reduce = std::get_if<prim::Reduce>(&node.primitive);
  return reduce == nullptr ? std::nullopt : std::optional(reduce->op);
}

/// Whether f16 operands give the same result in f16 as in f32.
bool is_exact(const Node& node) {
  if (const auto op = elementwise_op(node)) {
    return !elementwise_rule(*op).has(ElementwiseRule::kOverflows);
  }
  return node.is<prim::Select, prim::Gather>() || reduce_op(node) == prim::ReduceOp::Max ||
         reduce_op(node) == prim::ReduceOp::Min;
}

bool has_half_form(const Node& node) {
  const auto op = elementwise_op(node);
  if (!op) return !node.is<prim::Custom>();
  return op != ElementwiseOp::BitCast && !elementwise_rule(*op).has(ElementwiseRule::kNoF16);
}

std::vector<Uses> find_uses(const Graph& graph) {
  std::vector<Uses> uses(graph.values.size());
  for (const Port& port : graph.outputs)
    uses[port.value] = {.only_summed = false, .is_output = true};
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Uses here = node->is_view()
                          ? uses[node->outputs.front()]
                          : Uses{!node->is_control(), reduce_op(*node) == prim::ReduceOp::Sum};
    for (const ValueId input : node->inputs) {
      uses[input].is_inner |= here.is_inner && graph.producer(input).origin == node->origin;
      uses[input].only_summed &= here.only_summed;
    }
  }
  return uses;
}

/// A constant without a name is part of an op, and not of the model.
Versions narrow_constant(GraphBuilder& b, const prim::Constant& constant, bool is_named) {
  const std::span<const float> singles = constant.value->as<float>();
  HostTensor rounded = HostTensor::zeros({DType::F16, constant.value->type.shape});
  const std::span<uint16_t> halves = rounded.as<uint16_t>();
  float largest = 0;
  for (size_t i = 0; i < singles.size(); ++i) {
    const float x = singles[i];
    if (std::isfinite(x)) largest = std::max(largest, std::fabs(x));
    halves[i] = float_to_half(std::isfinite(x) ? std::clamp(x, -kLargestHalf, kLargestHalf) : x);
  }
  const bool is_extreme = largest > kLargestHalf || (largest > 0 && largest < kSmallestNormalHalf);
  const bool is_inexact = singles.size() == 1 && half_to_float(halves[0]) != singles[0];
  return {.single = b.constant(constant.value),
          .half = b.constant(std::move(rounded)),
          .is_weight = true,
          .needs_single = is_extreme || (is_inexact && !is_named),
          .is_wide = is_extreme && is_named};
}

/// Rebuilds one node.
class NodeNarrower {
 public:
  NodeNarrower(const Graph& graph, const std::vector<Uses>& uses, std::vector<Versions>& versions,
               GraphBuilder& b, const Node& node, const Values& inputs)
      : graph_(graph), uses_(uses), versions_(versions), b_(b), node_(node), inputs_(inputs) {}

  Values run() {
    Values results = build();
    for (size_t i = 0; i < results.size(); ++i) {
      const ValueId output = node_.outputs[i];
      if (!is_single(output) || node_.is<prim::Pin>()) continue;
      const Versions& made = versions_[output];
      if (made.half != kDropped) b_.name(made.half, graph_.values[output].name);
      if (uses_[output].is_output && !node_.is<prim::Input>()) {
        results[i] = pick(from_outside(made), DType::F32);
      }
    }
    return results;
  }

 private:
  bool is_single(ValueId value) const { return graph_.type(value).dtype == DType::F32; }

  /// As other nodes of the user's see it.
  static Versions from_outside(Versions x) {
    if (x.is_weight || x.is_wide) return x;
    return {.half = x.half};
  }

  Versions operand(size_t index) const {
    const ValueId value = node_.inputs[index];
    if (!is_single(value)) return {.is_weight = true};
    const bool is_own = graph_.producer(value).origin == node_.origin && !node_.is<prim::Pin>();
    return is_own ? versions_[value] : from_outside(versions_[value]);
  }

  ValueId pick(const Versions& x, DType dtype) {
    const bool takes_half = x.single == kDropped || (dtype == DType::F16 && x.half != kDropped);
    return b_.cast(takes_half ? x.half : x.single, dtype);
  }

  /// For each operand, the convolution whose bias it is, or null.
  std::vector<const prim::ConvParams*> biases() const {
    std::vector<const prim::ConvParams*> owners;
    if (const auto* convolution = std::get_if<prim::Convolution>(&node_.primitive)) {
      for (const prim::ConvParams& conv : convolution->convs) {
        owners.insert(owners.end(), 2, nullptr);
        if (conv.has_bias) owners.push_back(&conv);
      }
    }
    owners.resize(node_.inputs.size());
    return owners;
  }

  /// Biases aside, which have a type of their own.
  template <typename Predicate>
  bool any_operand(Predicate predicate) const {
    const auto owners = biases();
    for (size_t i = 0; i < owners.size(); ++i) {
      if (owners[i] == nullptr && predicate(operand(i))) return true;
    }
    return false;
  }

  /// The node, with other types in the place of f32.
  Values copy(DType operands, DType results) {
    const auto owners = biases();
    Values inputs = inputs_;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const DType dtype = owners[i] != nullptr ? conv_partials_type(*owners[i], results) : operands;
      if (is_single(node_.inputs[i])) inputs[i] = pick(operand(i), dtype);
    }
    std::vector<TensorType> types = result_types(graph_, node_);
    for (TensorType& type : types) {
      if (type.dtype == DType::F32) type.dtype = results;
    }
    return b_.add_node(node_.primitive, inputs, types);
  }

  Values define(const Values& results, bool is_wide = false) {
    for (size_t i = 0; i < results.size(); ++i) {
      if (!is_single(node_.outputs[i])) continue;
      Versions& made = versions_[node_.outputs[i]] = {.half = b_.cast(results[i], DType::F16)};
      if (made.half != results[i]) made = {results[i], made.half, false, true, is_wide};
    }
    return results;
  }

  Values build() {
    const auto touches = [&](const Values& values) {
      return std::ranges::any_of(values, [&](ValueId value) { return is_single(value); });
    };
    if ((!touches(node_.inputs) && !touches(node_.outputs)) ||
        node_.is<prim::Pin, prim::Assign>()) {
      return copy(DType::F32, DType::F32);
    }
    if (node_.is_control()) return define(copy(DType::F16, DType::F16));
    if (node_.is<prim::Input>()) return define(copy(DType::F32, DType::F32));
    if (node_.is<prim::Constant, prim::State>()) return {build_weight()};
    if (node_.is_view()) return {build_view()};
    if (elementwise_op(node_) == ElementwiseOp::Cast) return build_cast();
    return build_computation(touches(node_.inputs));
  }

  ValueId build_weight() {
    const ValueId output = node_.outputs.front();
    const auto* constant = std::get_if<prim::Constant>(&node_.primitive);
    versions_[output] =
        constant != nullptr
            ? narrow_constant(b_, *constant, !graph_.values[output].name.empty())
            : Versions{.single = copy(DType::F32, DType::F32).front(), .is_weight = true};
    return versions_[output].single;
  }

  ValueId build_view() {
    Versions made{.half = copy(DType::F16, DType::F16).front(),
                  .is_weight = !any_operand([](const Versions& x) { return !x.is_weight; }),
                  .needs_single = any_operand([](const Versions& x) { return x.needs_single; }),
                  .is_wide = any_operand([](const Versions& x) { return x.is_wide; })};
    if (made.is_weight || made.needs_single) made.single = copy(DType::F32, DType::F32).front();
    versions_[node_.outputs.front()] = made;
    return made.half;
  }

  Values build_cast() {
    ValueId x = inputs_.front();
    if (is_single(node_.inputs.front())) {
      x = pick(operand(0), operand(0).needs_single ? DType::F32 : DType::F16);
    }
    const bool widens = is_single(node_.outputs.front()) && b_.dtype(x) == DType::F16;
    return define({widens ? x : b_.cast(x, graph_.type(node_.outputs.front()).dtype)});
  }

  /// A wide value ends where it meets ordinary data, or a convolution.
  bool result_is_wide() const {
    const bool is_square =
        elementwise_op(node_) == ElementwiseOp::Mul && node_.inputs[0] == node_.inputs[1];
    if (is_square && uses_[node_.outputs.front()].only_summed) return true;
    if (any_operand([](const Versions& x) { return x.is_wide && x.is_weight; })) return true;
    return !node_.is<prim::Convolution>() &&
           any_operand([](const Versions& x) { return x.is_wide; }) &&
           !any_operand([](const Versions& x) { return !x.is_wide && !x.is_weight; });
  }

  Values build_computation(bool reads_singles) {
    const bool is_wide = result_is_wide();
    const bool goes_on = !is_exact(node_) && uses_[node_.outputs.front()].is_inner;
    // A convolution can take f16 and give f32.
    const bool takes_singles = is_wide || !reads_singles || !has_half_form(node_) ||
                               any_operand([](const Versions& x) { return x.needs_single; }) ||
                               (goes_on && !node_.is<prim::Convolution>());
    return define(copy(takes_singles ? DType::F32 : DType::F16,
                       takes_singles || goes_on ? DType::F32 : DType::F16),
                  is_wide);
  }

  const Graph& graph_;
  const std::vector<Uses>& uses_;
  std::vector<Versions>& versions_;
  GraphBuilder& b_;
  const Node& node_;
  const Values& inputs_;
};

}  // namespace

Precision precision_named(std::string_view name) {
  if (name == "fp16") return Precision::Half;
  fail("the precision '{}' is not supported: use fp16, or give none for the model's own types",
       printable(name));
}

Graph use_half_precision(const Graph& graph) {
  const std::vector<Uses> uses = find_uses(graph);
  std::vector<Versions> versions(graph.values.size());
  return remove_dead_nodes(
      rewrite(graph, [&](GraphBuilder& b, const Node& node, const Values& inputs) {
        return NodeNarrower(graph, uses, versions, b, node, inputs).run();
      }));
}

}  // namespace ipusim
