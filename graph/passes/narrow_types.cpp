#include <fmt/core.h>

#include "graph/elementwise_table.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewrite.h"
#include "graph/scalars.h"

namespace ipusim {
namespace {

bool is_narrow_integer(DType dtype) {
  return !is_float(dtype) && dtype != DType::Bool && size_of(dtype) < 4;
}

/// Brings a 32-bit integer into the range of `narrow`, as dropping its high bits would.
ValueId wrap(GraphBuilder& builder, ValueId x, DType narrow) {
  const IntegerRange range = integer_range(narrow);
  const auto lowest = static_cast<double>(range.lowest);
  const auto mask = static_cast<double>(range.highest - range.lowest);
  if (lowest != 0) x = builder.add(x, builder.full_like(x, -lowest));
  x = builder.elementwise(ElementwiseOp::BitAnd, {x, builder.full_like(x, mask)});
  return lowest != 0 ? builder.add(x, builder.full_like(x, lowest)) : x;
}

ValueId narrow_cast(GraphBuilder& builder, ValueId x, DType to) {
  if (!is_narrow_integer(to)) return builder.cast(x, device_type(to));
  // By way of i32, so that negative floats wrap into unsigned types too.
  if (is_float(builder.dtype(x))) x = builder.cast(x, DType::I32);
  return wrap(builder, builder.cast(x, device_type(to)), to);
}

std::shared_ptr<const HostTensor> narrowed(const std::shared_ptr<const HostTensor>& tensor,
                                           const std::string& name) {
  if (tensor == nullptr || tensor->type.dtype == device_type(tensor->type.dtype)) return tensor;
  return std::make_shared<const HostTensor>(
      convert(*tensor, device_type(tensor->type.dtype), fmt::format("the constant '{}'", name)));
}

/// Whether the results can leave their operands' range.
bool can_overflow(const Primitive& primitive) {
  if (const auto* elementwise = std::get_if<prim::Elementwise>(&primitive)) {
    return elementwise_rule(elementwise->op).has(ElementwiseRule::kOverflows);
  }
  return std::holds_alternative<prim::Reduce>(primitive) ||
         std::holds_alternative<prim::Scatter>(primitive) ||
         std::holds_alternative<prim::Custom>(primitive);
}

std::vector<ValueId> narrow_node(const Graph& graph, GraphBuilder& builder, const Node& node,
                                 const std::vector<ValueId>& inputs) {
  std::vector<TensorType> types = result_types(graph, node);
  for (TensorType& type : types) type.dtype = device_type(type.dtype);
  if (node.is_control() || node.is<prim::ReplicaSwap>())
    return builder.add_node(node.primitive, inputs, types);

  const Value& result = graph.values[node.outputs.front()];
  if (const auto* constant = std::get_if<prim::Constant>(&node.primitive)) {
    return {builder.constant(narrowed(constant->value, result.name))};
  }
  if (const auto* state = std::get_if<prim::State>(&node.primitive)) {
    return builder.add_node(prim::State{narrowed(state->initial, result.name)}, {}, types);
  }
  const auto* elementwise = std::get_if<prim::Elementwise>(&node.primitive);
  if (elementwise != nullptr && elementwise->op == ElementwiseOp::Cast) {
    return {narrow_cast(builder, inputs.front(), result.type.dtype)};
  }

  std::vector<ValueId> results = builder.add_node(node.primitive, inputs, types);
  if (is_narrow_integer(result.type.dtype) && can_overflow(node.primitive)) {
    results.front() = wrap(builder, results.front(), result.type.dtype);
  }
  return results;
}

}  // namespace

Graph narrow_types(const Graph& graph) {
  return rewrite(graph, [&](GraphBuilder& builder, const Node& node, const auto& inputs) {
    return narrow_node(graph, builder, node, inputs);
  });
}

}  // namespace ipusim
