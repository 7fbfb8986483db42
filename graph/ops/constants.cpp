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

}  // namespace

std::vector<OpDefinition> constant_ops() { return {{&kOnnx, "Constant", constant}}; }

}  // namespace ipusim::onnx
