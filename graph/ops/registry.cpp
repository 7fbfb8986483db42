#include "graph/ops/registry.h"

#include <map>
#include <utility>

#include "support/error.h"

namespace ipusim::onnx {
namespace {

/// By domain and type.
using Registry = std::map<std::pair<std::string_view, std::string_view>, OpDefinition>;

Registry collect_ops() {
  Registry ops;
  for (const auto family :
       {activation_ops, constant_ops, control_flow_ops, convolution_ops, elementwise_ops,
        indexing_ops, normalization_ops, pooling_ops, position_ops, random_ops, loss_ops,
        matmul_ops, reduction_ops, resize_ops, selection_ops, slicing_ops, view_ops}) {
    for (const OpDefinition& op : family()) {
      ensure(ops.try_emplace({op.domain->name, op.type}, op).second, "an op is defined once");
    }
  }
  return ops;
}

const Registry& registry() {
  static const Registry ops = collect_ops();
  return ops;
}

}  // namespace

const OpDefinition* find_op(std::string_view domain, std::string_view type) {
  const auto op = registry().find({domain, type});
  return op == registry().end() ? nullptr : &op->second;
}

std::string qualified_name(std::string_view domain, std::string_view type) {
  return domain.empty() ? std::string(type) : fmt::format("{}::{}", domain, type);
}

std::vector<OpDefinition> all_ops() {
  std::vector<OpDefinition> ops;
  for (const auto& [key, op] : registry()) ops.push_back(op);
  return ops;
}

std::string supported_ops() {
  std::string names;
  for (const auto& [key, op] : registry()) {
    names += (names.empty() ? "" : ", ") + qualified_name(key.first, key.second);
  }
  return names;
}

}  // namespace ipusim::onnx
