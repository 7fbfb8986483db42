#include <algorithm>

#include "graph/conv_shape.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewrite.h"

namespace ipusim {
namespace {

bool is_elementwise(const Node& node, ElementwiseOp op) {
  const auto* elementwise = std::get_if<prim::Elementwise>(&node.primitive);
  return elementwise != nullptr && elementwise->op == op;
}

std::vector<bool> find_constants(const Graph& graph) {
  std::vector<bool> constant(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (!node.is<prim::Constant, prim::Elementwise, prim::Identity, prim::Reshape, prim::Transpose,
                 prim::Slice, prim::Concat, prim::Pad, prim::Broadcast>()) {
      continue;
    }
    constant[node.outputs[0]] =
        std::ranges::all_of(node.inputs, [&](ValueId x) { return constant[x]; });
  }
  return constant;
}

/// The nodes of conv * factor + shift.
struct Affine {
  const Node* conv;
  const Node* product;
  const Node* sum;

  /// `sum` adds a product, which may widen its first operand.
  static Affine ending_with(const Graph& graph, const Node& sum) {
    const Node& product = graph.producer(sum.inputs[0]);
    const Node* conv = &graph.producer(product.inputs[0]);
    if (is_elementwise(*conv, ElementwiseOp::Cast)) conv = &graph.producer(conv->inputs[0]);
    return {conv, &product, &sum};
  }
};

class BatchNormFolder {
 public:
  explicit BatchNormFolder(const Graph& graph)
      : graph_(graph), uses_(count_uses(graph)), constant_(find_constants(graph)) {}

  Graph run() const {
    return rewrite(graph_, [&](GraphBuilder& b, const Node& node, const auto& inputs) {
      std::vector<ValueId> results = copy_node(b, graph_, node, inputs);
      if (folds(node)) results = {fold(b, results[0])};
      // A folded f16 convolution has already rounded its result.
      if (is_elementwise(node, ElementwiseOp::Cast) && folds(graph_.producer(node.inputs[0])) &&
          is_elementwise(b.graph().producer(inputs[0]), ElementwiseOp::Cast)) {
        results = {b.cast(b.graph().producer(inputs[0]).inputs[0], b.dtype(results[0]))};
      }
      return results;
    });
  }

 private:
  bool is_per_channel(ValueId value) const {
    const Node& node = graph_.producer(value);
    const Shape& shape = graph_.type(node.is<prim::Broadcast>() ? node.inputs[0] : value).shape;
    return constant_[value] && element_count(shape) == shape[1];
  }

  bool folds(const Node& node) const {
    if (!is_elementwise(node, ElementwiseOp::Add) || node.origin == Origin::kNone ||
        graph_.origins[node.origin].type != "BatchNormalization" ||
        !is_elementwise(graph_.producer(node.inputs[0]), ElementwiseOp::Mul)) {
      return false;
    }
    const auto [conv, product, sum] = Affine::ending_with(graph_, node);
    const auto is_constant = [&](ValueId value) { return constant_[value]; };
    return conv->is<prim::Convolution>() && conv->outputs.size() == 1 &&
           uses_[conv->outputs[0]] == 1 && uses_[product->inputs[0]] == 1 &&
           std::all_of(conv->inputs.begin() + 1, conv->inputs.end(), is_constant) &&
           is_per_channel(product->inputs[1]) && is_per_channel(sum->inputs[1]) &&
           std::none_of(conv, sum, [](const Node& between) { return between.is_control(); });
  }

  static ValueId channels_of(GraphBuilder& b, ValueId value) {
    const Node& node = b.graph().producer(value);
    if (node.is<prim::Broadcast>()) value = node.inputs[0];
    return b.reshape(value, {b.shape(value)[1]});
  }

  /// Adds a convolution that takes the place of `value`, and leaves the old nodes dead.
  static ValueId fold(GraphBuilder& b, ValueId value) {
    const Affine affine = Affine::ending_with(b.graph(), b.graph().producer(value));
    Node conv = *affine.conv;
    ValueId factor = affine.product->inputs[1];
    ValueId bias = channels_of(b, affine.sum->inputs[1]);
    factor = channels_of(b, factor);
    b.set_origin(conv.origin);

    prim::ConvParams& params = std::get<prim::Convolution>(conv.primitive).convs.front();
    if (params.has_bias) bias = b.add(b.mul(b.cast(conv.inputs[2], DType::F32), factor), bias);
    params.has_bias = true;
    const ValueId old = conv.inputs[1];
    const ValueId wide = b.cast(old, DType::F32);
    const ValueId scaled = b.mul(wide, b.broadcast_along(factor, 0, b.shape(old)));
    const ValueId weights = b.cast(scaled, b.dtype(old));
    b.name(weights, std::string(b.graph().values[old].name));
    const TensorType type = b.type(conv.outputs[0]);
    bias = b.cast(bias, conv_partials_type(params, type.dtype));
    const ValueId y = b.add_node(conv.primitive, {conv.inputs[0], weights, bias}, {type}).front();
    return b.cast(y, b.dtype(value));
  }

  const Graph& graph_;
  std::vector<int> uses_;
  std::vector<bool> constant_;
};

}  // namespace

Graph fold_batch_norms(const Graph& graph) { return BatchNormFolder(graph).run(); }

}  // namespace ipusim
