#include <algorithm>
#include <map>

#include "graph/fold/fold.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewrite.h"
#include "graph/shapes.h"

namespace ipusim {
namespace {

/// A small result may be larger than its operands, but all that growth has a limit. Past it, the
/// tiles do the work.
constexpr int64_t kMaxGrowthBytes = int64_t{64} << 20;

int64_t growth_bytes(const Folded& result, const std::vector<Folded>& operands) {
  int64_t growth = operands.empty() ? 0 : element_count(result.stored->type.shape);
  for (const Folded& x : operands) {
    if (x.exclusive || x.stored == result.stored) growth -= element_count(x.stored->type.shape);
  }
  // Scalars and shapes, which may need their 64 bits, always fold.
  return growth <= kMaxTensorRank ? 0 : growth * size_of(result.stored->type.dtype);
}

/// What each value folds to. Where `stored` is null, it was needed only to fold another.
std::vector<std::optional<Folded>> fold_values(const Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  std::vector<int> uses_left = uses;
  std::vector<std::optional<Folded>> folded(graph.values.size());
  int64_t room = kMaxGrowthBytes;
  for (const Node& node : graph.nodes) {
    std::vector<Folded> operands;
    for (const ValueId input : node.inputs) {
      if (const std::optional<Folded>& operand = folded[input]) operands.push_back(*operand);
    }
    if (operands.size() != node.inputs.size() || node.is_control()) continue;

    const ValueId output = node.outputs.front();
    std::optional<Folded>& result = folded[output];
    result = fold_node(node.primitive, operands, graph.type(output));
    if (!result) continue;
    const int64_t growth = growth_bytes(*result, operands);
    if (growth > room) {
      result.reset();
      continue;
    }
    room -= growth;
    result->name = graph.values[output].name;
    if (result->name.empty() && !operands.empty()) result->name = operands.front().name;
    if (uses[output] > 1) result->exclusive = false;
    for (const ValueId input : node.inputs) {
      if (--uses_left[input] == 0) folded[input] = Folded{};
    }
  }
  return folded;
}

bool computes_nothing(const Graph& graph, const Node& node) {
  if (node.is_control() || node.is<prim::Pin>()) return false;
  return !node.inputs.empty() && std::ranges::all_of(node.outputs, [&](ValueId output) {
    return element_count(graph.type(output).shape) == 0;
  });
}

/// Whether this is a floating-point 1 everywhere, as the gradient of a sum of losses is.
bool is_one(const std::optional<Folded>& value) {
  return value && value->stored && is_float(value->stored->type.dtype) &&
         element_count(value->stored->type.shape) == 1 &&
         convert(*value->stored, DType::F64, "a factor").as<double>()[0] == 1;
}

}  // namespace

Graph fold_constants(const Graph& graph) {
  const std::vector<std::optional<Folded>> folded = fold_values(graph);
  // A constant is stored once, however many shapes it is broadcast to.
  std::map<const HostTensor*, ValueId> stored;
  return rewrite(
      graph,
      [&](GraphBuilder& builder, const Node& node, const auto& inputs) -> std::vector<ValueId> {
        if (!node.is_control() && folded[node.outputs.front()]) {
          const std::optional<Folded>& value = folded[node.outputs.front()];
          if (!value->stored) return {kDropped};
          const auto [entry, is_new] = stored.try_emplace(value->stored.get());
          if (is_new) entry->second = builder.constant(value->stored);
          builder.name(entry->second, value->name);
          return {builder.broadcast(entry->second, value->shape)};
        }
        if (node.passes_through()) return {inputs.front()};
        const auto* elementwise = std::get_if<prim::Elementwise>(&node.primitive);
        if (elementwise != nullptr && elementwise->op == ElementwiseOp::Mul &&
            is_one(folded[node.inputs[0]])) {
          return {inputs[1]};
        }
        const std::vector<TensorType> types = result_types(graph, node);
        if (!computes_nothing(graph, node)) return builder.add_node(node.primitive, inputs, types);
        std::vector<ValueId> empty;
        empty.reserve(types.size());
        for (const TensorType& type : types)
          empty.push_back(builder.constant(HostTensor::zeros(type)));
        return empty;
      });
}

}  // namespace ipusim
