// A convolution's gradients are convolutions of views, so they run on the AMP unit too.
#include "graph/conv_shape.h"
#include "graph/shapes.h"
#include "graph/training/rules.h"

namespace ipusim {
namespace {

/// One of a node's convolutions, with the gradient of its result.
struct Conv {
  prim::ConvParams params;
  int first_operand = 0;
  ValueId x = 0;
  ValueId w = 0;
  ValueId dy = 0;
};

/// Lengths along one field axis, with the gaps that dilations and strides put between elements.
struct Spans {
  int64_t input = 0;
  int64_t kernel = 0;
  int64_t output = 0;
};

Spans spans(const GraphBuilder& b, const Conv& conv, size_t axis) {
  return {dilated_size(b.shape(conv.x)[axis + 2], conv.params.input_dilations[axis]),
          dilated_size(b.shape(conv.w)[axis + 2], conv.params.dilations[axis]),
          dilated_size(b.shape(conv.dy)[axis + 2], conv.params.strides[axis])};
}

/// [groups * a, b, field...] to [groups * b, a, field...]
ValueId swap_within_groups(GraphBuilder& b, ValueId x, int64_t groups) {
  Shape shape = b.shape(x);
  shape[0] /= groups;
  Shape grouped = shape;
  grouped.insert(grouped.begin(), groups);
  std::swap(shape[0], shape[1]);
  shape[0] *= groups;
  return b.reshape(b.move_axis(b.reshape(x, grouped), 1, 2), shape);
}

ValueId flip_field(GraphBuilder& b, ValueId x) {
  const Shape shape = b.shape(x);
  std::vector<int64_t> starts(shape.size(), 0);
  std::vector<int64_t> steps(shape.size(), 1);
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    starts[axis] = shape[axis] - 1;
    steps[axis] = -1;
  }
  return b.slice(x, starts, shape, steps);
}

/// The flipped kernel slides over dy. Strides and input dilations change places.
ConvOperands data_gradient(GraphBuilder& b, const Conv& conv) {
  prim::ConvParams params = conv.params;
  std::swap(params.strides, params.input_dilations);
  for (size_t axis = 0; axis < params.strides.size(); ++axis) {
    const Spans span = spans(b, conv, axis);
    params.pad_lower[axis] = span.kernel - 1 - conv.params.pad_lower[axis];
    params.pad_upper[axis] = span.input - span.output + conv.params.pad_lower[axis];
  }
  params.options.pass = ConvPass::TrainingBackward;
  return {conv.dy, flip_field(b, swap_within_groups(b, conv.w, params.groups)), {}, params};
}

/// dy is the kernel, and the sum runs over the batch. Strides and dilations change places. The
/// result has the weights' first two axes swapped.
ConvOperands weight_gradient(GraphBuilder& b, const Conv& conv) {
  prim::ConvParams params = conv.params;
  std::swap(params.strides, params.dilations);
  for (size_t axis = 0; axis < params.strides.size(); ++axis) {
    const Spans span = spans(b, conv, axis);
    params.pad_upper[axis] = span.kernel + span.output - 1 - span.input - params.pad_lower[axis];
  }
  params.options.pass = ConvPass::TrainingUpdate;
  const ValueId x = swap_within_groups(b, b.move_axis(conv.x, 0, 1), params.groups);
  return {b.move_axis(x, 0, 1), b.move_axis(conv.dy, 0, 1), {}, params};
}

/// Each channel of dy, times a vector of ones.
ConvOperands bias_gradient(GraphBuilder& b, const Conv& conv) {
  const int64_t channels = b.shape(conv.dy)[1];
  const int64_t terms = element_count(b.shape(conv.dy)) / channels;
  prim::ConvParams params = plain_conv_params(0);
  params.options = conv.params.options;
  params.options.pass = ConvPass::TrainingUpdate;
  const ValueId rows = b.reshape(b.move_axis(conv.dy, 0, 1), {channels, terms});
  return {rows, b.full({b.dtype(rows), {1, terms}}, 1), {}, params};
}

std::vector<Conv> convs_with_gradients(const prim::Convolution& convolution, Backward& node) {
  GraphBuilder& b = node.builder();
  std::vector<Conv> convs;
  int operand = 0;
  for (int i = 0; i < std::ssize(convolution.convs); ++i) {
    const prim::ConvParams& params = convolution.convs[i];
    if (node.has_gradient(i)) {
      const ValueId x = node.operand(operand);
      const ValueId dy = b.cast(node.gradient(i), b.dtype(x));
      convs.push_back({params, operand, x, node.operand(operand + 1), dy});
    }
    operand += params.has_bias ? 3 : 2;
  }
  return convs;
}

}  // namespace

void gradient_rule(const prim::Convolution& convolution, Backward& node) {
  enum Operand : uint8_t { Data, Weights, Bias };
  GraphBuilder& b = node.builder();
  const std::vector<Conv> convs = convs_with_gradients(convolution, node);
  // The convolutions of one pass are planned together, as the forward ones were.
  const auto pass = [&](Operand role, std::string_view suffix, auto gradient_of) {
    node.label(suffix);
    std::vector<ConvOperands> backward;
    std::vector<int> operands;
    for (const Conv& conv : convs) {
      if ((role == Bias && !conv.params.has_bias) || !node.wants(conv.first_operand + role)) {
        continue;
      }
      backward.push_back(gradient_of(b, conv));
      operands.push_back(conv.first_operand + role);
    }
    const std::vector<ValueId> results = b.convolutions(backward, convolution.options);
    for (size_t i = 0; i < results.size(); ++i) {
      const ValueId gradient = role == Weights ? b.move_axis(results[i], 0, 1) : results[i];
      node.give(operands[i], b.reshape(gradient, b.shape(node.operand(operands[i]))));
    }
  };
  pass(Bias, "/grad/bias", bias_gradient);
  pass(Weights, "/grad/weights", weight_gradient);
  pass(Data, "/grad/data", data_gradient);
}

}  // namespace ipusim
