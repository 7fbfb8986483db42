#pragma once

#include <algorithm>
#include <vector>

#include "graph/builder.h"

namespace ipusim {

template <typename Element>
HostTensor tensor(DType dtype, const Shape& shape, const std::vector<Element>& elements) {
  HostTensor result = HostTensor::zeros({dtype, shape});
  std::ranges::copy(elements, result.as<Element>().begin());
  return result;
}

inline HostTensor i64(const Shape& shape, const std::vector<int64_t>& elements) {
  return tensor(DType::I64, shape, elements);
}

inline HostTensor f32(const Shape& shape, const std::vector<float>& elements) {
  return tensor(DType::F32, shape, elements);
}

template <typename Kind>
int count_nodes(const Graph& graph) {
  return static_cast<int>(std::ranges::count_if(
      graph.nodes, [](const Node& node) { return std::holds_alternative<Kind>(node.primitive); }));
}

}  // namespace ipusim
