#include "graph/training/autodiff.h"

#include <algorithm>

#include "graph/training/rules.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

/// A gradient flows from integers to integers or floats, but rounding to an integer ends it.
bool carries_gradient(DType operand, DType result) {
  return result != DType::Bool && (is_float(result) || !is_float(operand));
}

/// The values that change when those in `wanted` do.
std::vector<bool> find_varying(const Graph& graph, const std::vector<ValueId>& wanted) {
  std::vector<bool> varies(graph.values.size());
  for (const ValueId value : wanted) varies[value] = true;
  std::vector<ValueId> read;        // the varying operands of a node, or of all in its scope
  std::vector<size_t> scope_reads;  // where each open scope's begin
  for (const Node& node : graph.nodes) {
    const auto* identity = std::get_if<prim::Identity>(&node.primitive);
    if (identity != nullptr && identity->stops_gradient) continue;
    size_t first = read.size();
    if (node.is<prim::LoopBegin, prim::IfBegin>()) scope_reads.push_back(first);
    if (node.is<prim::LoopEnd, prim::IfEnd>()) {
      first = scope_reads.back();
      scope_reads.pop_back();
    }
    for (const ValueId input : node.inputs) {
      if (varies[input]) read.push_back(input);
    }
    for (const ValueId output : node.outputs) {
      for (size_t i = first; i < read.size() && !varies[output]; ++i) {
        varies[output] = carries_gradient(graph.type(read[i]).dtype, graph.type(output).dtype);
      }
    }
  }
  return varies;
}

Origin origin_of(const Graph& graph, const Node& node) {
  return node.origin == Origin::kNone ? Origin{} : graph.origins[node.origin];
}

}  // namespace

void Backward::give(int operand, const Term& gradient) {
  const ValueId value = this->operand(operand);
  if (!wants(operand) || builder_.is_empty(value)) return;
  const ValueId part = gradient.as(builder_, builder_.type(value));
  const auto [sum, is_first] = gradients_.try_emplace(value, part);
  if (!is_first) sum->second = builder_.add(sum->second, part);
}

void Backward::label(std::string_view suffix) {
  const Origin forward = origin_of(builder_.graph(), node_);
  const Origin backward{
      .name = forward.name + std::string(suffix),
      .type = forward.type + "Grad",
      .forward = forward.forward == Origin::kNone ? node_.origin : forward.forward};
  // The primitives of one user's node share an origin here too.
  const std::vector<Origin>& origins = builder_.graph().origins;
  if (!origins.empty() && origins.back().name == backward.name &&
      origins.back().forward == backward.forward) {
    builder_.set_origin(static_cast<int32_t>(origins.size()) - 1);
  } else {
    builder_.begin_origin(backward);
  }
}

std::map<ValueId, ValueId> differentiate(GraphBuilder& builder, ValueId loss, ValueId seed,
                                         const std::vector<ValueId>& wanted) {
  const Graph& graph = builder.graph();
  const std::vector<bool> varies = find_varying(graph, wanted);
  std::map<ValueId, ValueId> gradients;
  if (varies[loss]) gradients[loss] = seed;

  const auto has_gradient = [&](ValueId value) { return gradients.contains(value); };
  const auto is_varying = [&](ValueId value) { return varies[value]; };
  for (int32_t index = graph.values[loss].node; index >= 0; --index) {
    const Node& node = graph.nodes[index];
    if (std::ranges::none_of(node.outputs, has_gradient)) continue;
    if (!node.closes_scope() && std::ranges::none_of(node.inputs, is_varying)) continue;
    Backward backward(builder, node, varies, gradients);
    backward.label("/grad");
    try {
      apply_gradient_rule(backward);
    } catch (const Error& error) {
      const Origin origin = origin_of(graph, backward.node());
      fail("cannot train through node '{}' ({}): {}", printable(origin.name), origin.type,
           error.what());
    }
  }

  std::map<ValueId, ValueId> result;
  for (const ValueId value : wanted) {
    if (has_gradient(value)) result[value] = gradients[value];
  }
  return result;
}

}  // namespace ipusim
