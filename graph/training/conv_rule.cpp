// A convolution's gradients are convolutions of views, so they run on the AMP unit too.
#include <numeric>

#include "graph/conv_shape.h"
#include "graph/shapes.h"
#include "graph/training/rules.h"
#include "support/arithmetic.h"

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

/// A stride puts gaps between the elements of dy. Rather than multiply those, the data gradient
/// treats the positions within a stride, its phases, as more output channels of a shorter kernel.
struct Phases {
  int64_t period = 1;   ///< of the positions of dx; 1 if the gaps stay
  int64_t spacing = 1;  ///< between the phases that a tap reaches
  int64_t count = 1;    ///< of those
  int64_t taps = 1;     ///< in each, after filling the kernel up with zeros
};

Phases phases_of(const GraphBuilder& b, const Conv& conv, size_t axis) {
  const prim::ConvParams& params = conv.params;
  const Shape& kernel = b.shape(conv.w);
  const int64_t taps = kernel[axis + 2];
  const int64_t dilation = taps == 1 ? 1 : params.dilations[axis];
  // Any stride describes a lone result, and this one gives each tap a phase of its own.
  const int64_t stride = b.shape(conv.dy)[axis + 2] == 1 ? taps * dilation : params.strides[axis];
  const int64_t spacing = std::gcd(stride, dilation);
  const bool is_depthwise = params.groups > 1 && kernel[0] == params.groups && kernel[1] == 1;
  if (is_depthwise || params.input_dilations[axis] > 1 || spacing != std::min(stride, dilation)) {
    return {.taps = taps};
  }
  return {stride, spacing, std::min(taps, stride / spacing), ceil_div(taps, stride / spacing)};
}

/// [groups * out, in, kernel...] to [groups * phases... * in, out, taps...]
ValueId kernel_by_phases(GraphBuilder& b, const Conv& conv) {
  const Shape shape = b.shape(conv.w);
  const int64_t groups = conv.params.groups;
  Shape filling(shape.size(), 0);
  Shape factored{groups, shape[0] / groups, shape[1]};
  Shape result{groups * shape[1], shape[0] / groups};
  std::vector<int> order{0, 2, 1};
  for (int axis = 0; axis + 2 < std::ssize(shape); ++axis) {
    const Phases phases = phases_of(b, conv, axis);
    filling[axis + 2] = phases.taps * phases.count - shape[axis + 2];
    factored.insert(factored.end(), {phases.taps, phases.count});
    order.insert(order.begin() + 1 + axis, 4 + 2 * axis);
    order.push_back(3 + 2 * axis);
    result[0] *= phases.count;
    result.push_back(phases.taps);
  }
  const ValueId filled = b.pad(conv.w, Shape(shape.size(), 0), filling);
  return b.reshape(b.transpose(b.reshape(filled, factored), order), result);
}

/// The flipped kernel slides over dy. Strides and input dilations change places.
ConvOperands data_gradient(GraphBuilder& b, const Conv& conv) {
  prim::ConvParams params = conv.params;
  std::swap(params.strides, params.input_dilations);
  for (size_t axis = 0; axis < params.strides.size(); ++axis) {
    const Spans span = spans(b, conv, axis);
    const Phases phases = phases_of(b, conv, axis);
    const int64_t first = conv.params.pad_lower[axis];
    int64_t outputs = span.output;
    if (phases.period > 1 || b.shape(conv.dy)[axis + 2] == 1) {
      params.input_dilations[axis] = 1;
      params.dilations[axis] = phases.taps == 1 ? 1 : params.dilations[axis] / phases.spacing;
      outputs = b.shape(conv.dy)[axis + 2];
    }
    params.pad_lower[axis] =
        (phases.taps - 1) * params.dilations[axis] - floor_div(first, phases.period);
    params.pad_upper[axis] = floor_div(first + span.input - 1, phases.period) + 1 - outputs;
  }
  params.options.pass = ConvPass::TrainingBackward;
  return {conv.dy, flip_field(b, kernel_by_phases(b, conv)), {}, params};
}

/// From [batch, groups * phases... * in, field...] to the shape of x.
ValueId interleave_phases(GraphBuilder& b, const Conv& conv, ValueId dx) {
  const Shape shape = b.shape(conv.x);
  const int axes = static_cast<int>(shape.size()) - 2;
  Shape factored{shape[0], conv.params.groups, shape[1] / conv.params.groups};
  std::vector<int> order{0, 1, 2 + axes};
  Shape upper(3, 0);
  Shape steps(3, 1);
  Shape joined{shape[0], shape[1]};
  Shape starts(2, 0);
  for (int axis = 0; axis < axes; ++axis) {
    const Phases phases = phases_of(b, conv, axis);
    const int64_t length = b.shape(dx)[axis + 2];
    const int64_t first = conv.params.pad_lower[axis];
    factored.insert(factored.begin() + 2 + axis, phases.count);
    factored.push_back(length);
    order.insert(order.end(), {3 + axes + axis, 2 + axis});
    upper.insert(upper.end(), {0, phases.period - dilated_size(phases.count, phases.spacing)});
    steps.insert(steps.end(), {1, phases.spacing});
    joined.push_back(length * phases.period);
    starts.push_back(first - round_down(first, phases.period));
  }
  dx = b.pad(b.transpose(b.reshape(dx, factored), order), Shape(order.size(), 0), upper, steps);
  return b.slice(b.reshape(dx, joined), starts, shape);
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
    std::vector<const Conv*> owners;
    for (const Conv& conv : convs) {
      if ((role == Bias && !conv.params.has_bias) || !node.wants(conv.first_operand + role)) {
        continue;
      }
      backward.push_back(gradient_of(b, conv));
      owners.push_back(&conv);
    }
    const std::vector<ValueId> results = b.convolutions(backward, convolution.options);
    for (size_t i = 0; i < results.size(); ++i) {
      const int operand = owners[i]->first_operand + role;
      ValueId gradient = results[i];
      if (role == Weights) gradient = b.move_axis(gradient, 0, 1);
      if (role == Data) gradient = interleave_phases(b, *owners[i], gradient);
      node.give(operand, b.reshape(gradient, b.shape(node.operand(operand))));
    }
  };
  pass(Bias, "/grad/bias", bias_gradient);
  pass(Data, "/grad/data", data_gradient);
  pass(Weights, "/grad/weights", weight_gradient);
}

}  // namespace ipusim
