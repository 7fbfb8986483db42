#include "graph/ops/formula.h"
#include "graph/ops/operands.h"
#include "graph/ops/registry.h"
#include "graph/shapes.h"

namespace ipusim::onnx {
namespace {

std::vector<ValueId> relu(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  return {b.max(x, b.full_like(x, 0))};
}

Expr leaky_relu(OpCall& node, Expr x) { return where(x > 0, x, x * node.real("alpha", 0.01F)); }

std::vector<ValueId> parametric_relu(OpCall& node, GraphBuilder& b) {
  const Expr x = number_input(node, b, 0);
  ValueId slope = typed_like(x, node.input(1)).id;
  const bool per_channel =
      node.opset() < 7 && b.rank(x.id) > 1 && b.shape(slope) == Shape{x.shape()[1]};
  slope = per_channel ? b.broadcast_along(slope, 1, x.shape()) : b.broadcast(slope, x.shape());
  return {where(x > 0, x, x * x.with(slope)).id};
}

Expr exponential_unit(Expr x, float alpha) {
  // A large x must not reach the exponential, whose infinite slope would make the gradient NaN.
  const Expr positive = x > 0;
  return where(positive, x, scaled(expm1(where(positive, 0, x)), alpha));
}

Expr elu(OpCall& node, Expr x) { return exponential_unit(x, node.real("alpha", 1)); }

Expr selu(OpCall& node, Expr x) {
  const Expr unit = exponential_unit(x, node.real("alpha", 1.67326324F));
  return unit * node.real("gamma", 1.05070099F);
}

/// Its gradient is 0 at both ends.
Expr clamp_to_unit(Expr x) { return where(x <= 0, 0, where(x >= 1, 1, x)); }

Expr hard_sigmoid(OpCall& node, Expr x) {
  return clamp_to_unit(x * node.real("alpha", 0.2F) + node.real("beta", 0.5F));
}

Expr hard_swish(Expr x) { return x * clamp_to_unit(x * (1 / 6.0) + 0.5); }

Expr swish(OpCall& node, Expr x) { return x * sigmoid(scaled(x, node.real("alpha", 1))); }

Expr gelu(OpCall& node, Expr x) {
  return choose<bool>(node, "approximate", {"none", "tanh"}) ? gelu_tanh(x) : gelu_erf(x);
}

/// An attribute before opset 11, and an input from then on.
std::optional<Expr> clip_bound(OpCall& node, Expr x, const std::string& name, int input) {
  if (node.opset() < 11) {
    if (!is_float(x.dtype())) fail("it needs floats before opset 12, not {}", to_string(x.dtype()));
    if (!node.has(name)) return {};
    return x.with(x.builder->full({DType::F32, {}}, node.real(name))).to(x.dtype());
  }
  const std::optional<ValueId> bound = node.optional_input(input);
  if (!bound) return {};
  return typed_like(x, as_scalar(*x.builder, *bound, name));
}

/// An x that is at a bound keeps its gradient.
std::vector<ValueId> clip(OpCall& node, GraphBuilder& b) {
  Expr x = number_input(node, b, 0);
  if (const auto lowest = clip_bound(node, x, "min", 1)) x = where(x < *lowest, *lowest, x);
  if (const auto highest = clip_bound(node, x, "max", 2)) x = where(x > *highest, *highest, x);
  return {x.id};
}

/// Before opset 13, the axes from `axis` on count as one.
template <Expr (*kFunction)(Expr, const std::vector<int>&)>
Expr along_classes(OpCall& node, Expr x) {
  const int rank = x.builder->rank(x.id);
  const bool one_axis = node.opset() >= 13;
  std::vector<int> axes{normalize_axis(node.integer("axis", one_axis ? -1 : 1), rank)};
  while (!one_axis && axes.back() + 1 < rank) axes.push_back(axes.back() + 1);
  return kFunction(x, axes);
}

}  // namespace

std::vector<OpDefinition> activation_ops() {
  return {
      {&kOnnx, "Clip", clip, {}, kNumbers},
      {&kOnnx, "Elu", float_op<elu>, {}, kFloats},
      {&kOnnx, "Gelu", float_op<gelu>, {}, kFloats},
      {&kOnnx, "HardSigmoid", float_op<hard_sigmoid>, {}, kFloats},
      {&kOnnx, "HardSwish", float_function<hard_swish>, {}, kFloats},
      {&kOnnx, "LeakyRelu", float_op<leaky_relu>, {}, kFloats},
      {&kOnnx, "LogSoftmax", float_op<along_classes<log_softmax>>, {}, kFloats},
      {&kOnnx, "PRelu", parametric_relu, {}, kNumbers},
      {&kOnnx, "Relu", relu, {}, kNumbers},
      {&kOnnx, "Selu", float_op<selu>, {}, kFloats},
      {&kOnnx, "Sigmoid", float_function<sigmoid>, {}, kFloats},
      {&kOnnx, "Softmax", float_op<along_classes<softmax>>, {}, kFloats},
      {&kOnnx, "Softplus", float_function<softplus>, {}, kFloats},
      {&kOnnx, "Swish", float_op<swish>, {}, kFloats},
      {&kOnnx, "Tanh", float_function<tanh>, {}, kFloats},
      {&kGraphcore, "Gelu", float_function<gelu_tanh>, {}, "Floats. It is the tanh approximation."},
      {&kGraphcore, "GeluErf", float_function<gelu_erf>, {}, kFloats},
      {&kGraphcore, "Swish", float_op<swish>, {}, kFloats},
  };
}

}  // namespace ipusim::onnx
