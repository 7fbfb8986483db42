#include "graph/fold/fold.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <set>

#include "graph/fold/host_ops.h"
#include "graph/indices.h"
#include "graph/shapes.h"

namespace ipusim {
namespace {

/// A result of so few elements is always worth folding.
constexpr int64_t kSmall = 4096;

/// One function for each primitive that folds.
class NodeFolder {
 public:
  using Result = std::optional<Folded>;

  NodeFolder(const std::vector<Folded>& operands, const TensorType& result)
      : operands_(operands), result_(result) {}

  Result operator()(const prim::Constant& constant) const {
    return Folded{constant.value, result_.shape};
  }

  Result operator()(const prim::Identity& /*unused*/) const { return operands_.front(); }

  Result operator()(const prim::Broadcast& /*unused*/) const {
    return Folded{operands_.front().stored, result_.shape, operands_.front().exclusive};
  }

  Result operator()(const prim::Elementwise& elementwise) const {
    Shape shape;
    for (const Folded& x : operands_) shape = broadcast_shapes(shape, x.stored->type.shape);
    if (!affordable(shape)) return {};
    std::vector<HostTensor> operands;
    operands.reserve(operands_.size());
    for (const Folded& x : operands_) operands.push_back(host_broadcast(*x.stored, shape));
    auto values = host_elementwise(elementwise.op, operands, {result_.dtype, shape});
    return values ? keep(std::move(*values)) : Result{};
  }

  Result operator()(const prim::Reshape& /*unused*/) const {
    const bool scalar = element_count(stored().type.shape) == 1;
    const Shape shape = scalar ? Shape(result_.shape.size(), 1) : result_.shape;
    if (!affordable(shape)) return {};
    HostTensor values = scalar ? stored() : expand(operands_.front());
    values.type.shape = shape;
    return keep(std::move(values));
  }

  Result operator()(const prim::Transpose& transpose) const {
    if (!affordable(stored().type.shape)) return {};
    return keep(host_transpose(stored(), transpose));
  }

  Result operator()(prim::Slice slice) const {
    Shape shape = result_.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (stored().type.shape[axis] != 1) continue;
      shape[axis] = 1;
      slice.starts[axis] = 0;
    }
    if (!affordable(shape)) return {};
    return keep(host_slice(stored(), slice, shape));
  }

  Result operator()(const prim::Concat& concat) const {
    if (!affordable(result_.shape)) return {};
    std::vector<HostTensor> parts;
    parts.reserve(operands_.size());
    for (const Folded& part : operands_) parts.push_back(expand(part));
    return keep(host_concat(parts, concat.axis, result_.shape));
  }

  Result operator()(const prim::Pad& pad) const {
    if (!affordable(result_.shape)) return {};
    return keep(host_pad(expand(operands_.front()), pad, result_.shape));
  }

  Result operator()(const prim::Gather& gather) const {
    const Folded& data = operands_[0];
    const bool is_dense = stored().type.shape == data.shape;
    if (element_count(result_.shape) == 0 || element_count(result_.shape) > kSmall) return {};
    if (!is_dense && element_count(data.shape) > kSmall) return {};
    const auto places = resolve_indices(expand(operands_[1]), data.shape[1], gather.negative);
    if (is_dense) return keep(host_gather(stored(), places, result_.shape));
    return keep(host_gather(expand(data), places, result_.shape));
  }

  /// The rest is the device's job.
  template <typename Other>
  Result operator()(const Other& /*unused*/) const {
    return {};
  }

  static HostTensor expand(const Folded& x) { return host_broadcast(*x.stored, x.shape); }

 private:
  const HostTensor& stored() const { return *operands_.front().stored; }

  /// A large result must free as much as it takes: then a weight crosses the host link once, and
  /// no model can make the compiler allocate much more than the model holds.
  bool affordable(const Shape& shape) const {
    int64_t freed = 0;
    for (const Folded& x : operands_) {
      if (x.exclusive) freed += element_count(x.stored->type.shape);
    }
    return element_count(shape) <= std::max(freed, kSmall);
  }

  Folded keep(HostTensor values) const {
    return {std::make_shared<const HostTensor>(std::move(values)), result_.shape};
  }

  const std::vector<Folded>& operands_;
  const TensorType& result_;
};

/// Shape arithmetic may go beyond what `fold_node` takes from the tiles.
std::optional<Folded> fold_reduction(const prim::Reduce& reduce, const Folded& x,
                                     const TensorType& result) {
  if (element_count(x.shape) > kSmall) return {};
  constexpr std::array kSteps{ElementwiseOp::Add, ElementwiseOp::Mul, ElementwiseOp::Max,
                              ElementwiseOp::Min};
  std::vector<int> order = reduce.axes;
  std::ranges::copy(other_axes(reduce.axes, static_cast<int>(x.shape.size())),
                    std::back_inserter(order));
  const HostTensor rows = host_transpose(NodeFolder::expand(x), {order});
  const int64_t row_bytes = element_count(result.shape) * size_of(result.dtype);
  HostTensor total{result, {rows.bytes.begin(), rows.bytes.begin() + row_bytes}};
  for (auto row = rows.bytes.begin() + row_bytes; row != rows.bytes.end(); row += row_bytes) {
    std::optional<HostTensor> next =
        host_elementwise(kSteps.at(static_cast<size_t>(reduce.op)),
                         {total, {result, {row, row + row_bytes}}}, result);
    if (!next) return {};
    total = std::move(*next);
  }
  return Folded{std::make_shared<const HostTensor>(std::move(total)), result.shape};
}

/// The nodes that `value` depends on, in an order in which they can run. None if there are more
/// than `limit`, or if it depends on run-time data.
std::set<int32_t> constant_ancestors(const Graph& graph, ValueId value, size_t limit) {
  std::set<int32_t> nodes;
  for (std::vector<ValueId> pending{value}; !pending.empty();) {
    const int32_t node = graph.values[pending.back()].node;
    pending.pop_back();
    if (!nodes.insert(node).second) continue;
    const bool is_run_time = graph.nodes[node].is<prim::Input, prim::State, prim::Convolution>();
    if (is_run_time || graph.nodes[node].is_control() || nodes.size() > limit) return {};
    pending.insert(pending.end(), graph.nodes[node].inputs.begin(), graph.nodes[node].inputs.end());
  }
  return nodes;
}

}  // namespace

std::optional<Folded> fold_node(const Primitive& primitive, const std::vector<Folded>& operands,
                                const TensorType& result) {
  return std::visit(NodeFolder(operands, result), primitive);
}

std::optional<HostTensor> evaluate(const Graph& graph, ValueId value) {
  const TensorType& type = graph.type(value);
  if (element_count(type.shape) == 0) return HostTensor::zeros(type);
  if (element_count(type.shape) > kSmall) return {};
  // Every node of a long chain may ask, so the search back has a bound.
  constexpr size_t kFurthest = 1024;
  const std::set<int32_t> nodes = constant_ancestors(graph, value, kFurthest);
  if (nodes.empty()) return {};
  std::map<ValueId, Folded> known;
  for (const int32_t index : nodes) {
    const Node& node = graph.nodes[index];
    std::vector<Folded> operands;
    operands.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) operands.push_back(known.at(input));
    const ValueId output = node.outputs.front();
    std::optional<Folded> result = fold_node(node.primitive, operands, graph.type(output));
    // Tiles count for themselves, but a shape may depend on a range.
    if (node.is<prim::Iota>() && graph.type(output).shape[0] <= kSmall) {
      result = Folded{std::make_shared<const HostTensor>(host_iota(graph.type(output))),
                      graph.type(output).shape};
    }
    if (const auto* reduce = std::get_if<prim::Reduce>(&node.primitive)) {
      result = fold_reduction(*reduce, operands.front(), graph.type(output));
    }
    if (!result) return {};
    result->exclusive = false;
    known.emplace(output, std::move(*result));
  }
  return NodeFolder::expand(known.at(value));
}

std::optional<HostTensor> fold_shape_arithmetic(const Graph& graph, ValueId value) {
  constexpr size_t kNearby = 256;
  const TensorType& type = graph.type(value);
  const bool is_shape = type.dtype == DType::I64 && type.shape.size() <= 1 &&
                        element_count(type.shape) <= kMaxTensorRank;
  if (!is_shape || graph.producer(value).is<prim::Constant>() ||
      constant_ancestors(graph, value, kNearby).empty()) {
    return {};
  }
  return evaluate(graph, value);
}

}  // namespace ipusim
