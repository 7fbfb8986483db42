#include <algorithm>

#include "graph/ops/registry.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

template <typename Element>
HostTensor tensor_of(const TensorType& type, const std::vector<Element>& elements) {
  HostTensor tensor = HostTensor::zeros(type);
  std::ranges::copy(elements, tensor.as<Element>().begin());
  return tensor;
}

template <typename Element>
HostTensor list_of(DType dtype, const std::vector<Element>& elements) {
  return tensor_of({dtype, {std::ssize(elements)}}, elements);
}

std::vector<ValueId> constant(OpCall& node, GraphBuilder& b) {
  if (node.has("value_float")) {
    return {b.constant(tensor_of({DType::F32, {}}, std::vector{node.real("value_float")}))};
  }
  if (node.has("value_int")) {
    return {b.constant(tensor_of({DType::I64, {}}, std::vector{node.integer("value_int")}))};
  }
  if (node.has("value_floats"))
    return {b.constant(list_of(DType::F32, node.reals("value_floats")))};
  if (node.has("value_ints")) return {b.constant(list_of(DType::I64, node.ints("value_ints")))};
  for (const char* name : {"value_string", "value_strings"}) {
    if (node.has(name)) fail("the attribute '{}' is not supported: tiles hold no strings", name);
  }
  return {b.constant(node.tensor(node.has("sparse_value") ? "sparse_value" : "value"))};
}

std::vector<ValueId> constant_of_shape(OpCall& node, GraphBuilder& b) {
  HostTensor value = node.has("value") ? *node.tensor("value") : HostTensor::zeros({});
  if (element_count(value.type.shape) != 1) {
    fail("the attribute 'value' must be one element, not {}", to_string(value.type));
  }
  value.type.shape.clear();
  return {b.broadcast(b.constant(std::move(value)), node.constant_ints(0))};
}

std::vector<ValueId> shape(OpCall& node, GraphBuilder& b) {
  const Shape shape = b.shape(node.input(0));
  const int64_t rank = std::ssize(shape);
  const auto bound = [&](const char* name, int64_t fallback) {
    const int64_t axis = node.opset() >= 15 ? node.integer(name, fallback) : fallback;
    return shape.begin() + std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const auto start = bound("start", 0);
  return {b.constant(list_of(DType::I64, Shape(start, std::max(start, bound("end", rank)))))};
}

std::vector<ValueId> size(OpCall& node, GraphBuilder& b) {
  const int64_t count = element_count(b.shape(node.input(0)));
  return {b.constant(tensor_of({DType::I64, {}}, std::vector{count}))};
}

}  // namespace

std::vector<OpDefinition> constant_ops() {
  return {
      {&kOnnx, "Constant", constant, {}, "Any type."},
      {&kOnnx, "ConstantOfShape", constant_of_shape, {0}, "Any type."},
      {&kOnnx, "Shape", shape, {}, "Any type. The result is a constant.", {0}},
      {&kOnnx, "Size", size, {}, "Any type. The result is a constant.", {0}},
  };
}

}  // namespace ipusim::onnx
