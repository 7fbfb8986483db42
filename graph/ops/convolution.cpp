#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/conv_shape.h"
#include "graph/ops/axes.h"
#include "graph/ops/conv_hints.h"
#include "graph/ops/registry.h"
#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

/// A list attribute with entries for each field axis of each convolution, end to end.
class AxisList {
 public:
  AxisList(OpCall& node, const std::string& name, int64_t length, int64_t fallback)
      : values_(sized_list(node, name, length, fallback)) {}

  std::vector<int64_t> take(int count) {
    const auto first = values_.begin() + taken_;
    taken_ += count;
    return {first, first + count};
  }

 private:
  std::vector<int64_t> values_;
  int64_t taken_ = 0;
};

template <typename Value>
void apply_hint(const std::string& option, const std::vector<Value>& values,
                std::vector<ConvOperands>& convs) {
  if (values.empty()) return;
  if (values.size() != 1 && values.size() != convs.size()) {
    fail("the hint for {} has {} values, for {} convolutions", option, values.size(), convs.size());
  }
  for (size_t i = 0; i < convs.size(); ++i) {
    set_conv_option(convs[i].params.options, option, fmt::format("{}", values[i % values.size()]));
  }
}

int field_axes(const GraphBuilder& b, const ConvOperands& conv) { return b.rank(conv.x) - 2; }

int64_t total_field_axes(const GraphBuilder& b, const std::vector<ConvOperands>& convs) {
  int64_t total = 0;
  for (const ConvOperands& conv : convs) total += field_axes(b, conv);
  return total;
}

/// What Conv and MultiConv share: three inputs for each convolution, the windows and the hints.
std::vector<ConvOperands> read_convs(OpCall& node, const GraphBuilder& b, int64_t count) {
  std::vector<ConvOperands> convs;
  for (int i = 0; i < count; ++i) {
    const ConvOperands conv{node.input(3 * i), node.input(3 * i + 1),
                            node.optional_input(3 * i + 2)};
    if (b.rank(conv.x) < 3 || b.rank(conv.w) != b.rank(conv.x)) {
      fail("the input {} and the weights {} must have the same number of axes, and at least 3",
           to_string(b.shape(conv.x)), to_string(b.shape(conv.w)));
    }
    convs.push_back(conv);
  }

  const int64_t total = total_field_axes(b, convs);
  AxisList strides(node, "strides", total, 1);
  AxisList dilations(node, "dilations", total, 1);
  AxisList pads(node, "pads", 2 * total, 0);
  for (ConvOperands& conv : convs) {
    const int axes = field_axes(b, conv);
    conv.params = plain_conv_params(axes);
    conv.params.strides = strides.take(axes);
    conv.params.dilations = dilations.take(axes);
    conv.params.pad_lower = pads.take(axes);
    conv.params.pad_upper = pads.take(axes);
    conv.params.options = node.conv_options();
  }
  apply_conv_hints(node, convs);
  return convs;
}

/// The attributes of one convolution, as a window.
prim::Window window_of(OpCall& node, const GraphBuilder& b, const ConvOperands& conv) {
  const Shape w = b.shape(conv.w);
  const Shape kernel(w.begin() + 2, w.end());
  if (const Shape given = node.ints("kernel_shape"); !given.empty() && given != kernel) {
    fail("kernel_shape is {}, but the weights are {}", to_string(given), to_string(w));
  }
  const prim::ConvParams& params = conv.params;
  return {kernel, params.strides, params.dilations, params.pad_lower, params.pad_upper};
}

std::vector<ValueId> conv(OpCall& node, GraphBuilder& b) {
  ConvOperands conv = read_convs(node, b, 1).front();
  prim::Window window = window_of(node, b, conv);
  apply_auto_pad(node, b.shape(conv.x), window);
  conv.params.pad_lower = window.pad_lower;
  conv.params.pad_upper = window.pad_upper;
  conv.params.groups = node.integer("group", 1);
  return {b.convolution(conv)};
}

/// From [groups * in, out, kernel...] to [groups * out, in, kernel...], with the kernel reversed.
ValueId transposed_weights(GraphBuilder& b, ValueId w, int64_t groups) {
  Shape shape = b.shape(w);
  if (groups < 1 || shape[0] % groups != 0) {
    fail("the weights {} do not divide into {} groups", to_string(shape), groups);
  }
  const int64_t inputs = shape[0] / groups;
  const int64_t outputs = shape[1];
  const int64_t taps = element_count(Shape(shape.begin() + 2, shape.end()));
  const Shape grouped{groups, inputs, outputs, taps};
  w = b.slice(b.reshape(w, grouped), {0, 0, 0, taps - 1}, grouped, {1, 1, 1, -1});
  shape[0] = groups * outputs;
  shape[1] = inputs;
  return b.reshape(b.transpose(w, {0, 2, 1, 3}), shape);
}

/// The field that the attributes ask a ConvTranspose for, or nothing if its pads decide.
Shape requested_field(OpCall& node, const Shape& x, const prim::Window& window, AutoPad mode) {
  Shape field = node.ints("output_shape");
  if (field.size() == x.size()) field.erase(field.begin(), field.begin() + 2);
  if (!field.empty()) {
    check_steps(field, static_cast<int>(window.kernel.size()), "the sizes in output_shape");
  } else if (mode == AutoPad::SameUpper || mode == AutoPad::SameLower) {
    for (size_t dim = 2; dim < x.size(); ++dim) field.push_back(x[dim] * window.strides[dim - 2]);
  }
  return field;
}

/// A convolution of the input with its elements a stride apart. The pads cut the full result.
std::vector<ValueId> conv_transpose(OpCall& node, GraphBuilder& b) {
  ConvOperands conv = read_convs(node, b, 1).front();
  const Shape x = b.shape(conv.x);
  const int axes = field_axes(b, conv);
  prim::Window window = read_window(node, window_of(node, b, conv).kernel);
  const AutoPad mode = read_auto_pad(node, window);
  const Shape field = requested_field(node, x, window, mode);
  const Shape extra = sized_list(node, "output_padding", axes, 0);
  check_padding(extra, axes);
  if (b.shape(conv.w)[0] != x[1]) {
    fail("the input {} has {} channels, but the weights {} take {}", to_string(x), x[1],
         to_string(b.shape(conv.w)), b.shape(conv.w)[0]);
  }

  prim::ConvParams& params = conv.params;
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t border = dilated_size(window.kernel[axis], window.dilations[axis]) - 1;
    if (!field.empty()) {
      const int64_t full = dilated_size(x[axis + 2], window.strides[axis]) + border + extra[axis];
      const int64_t cut = std::max<int64_t>(full - field[axis], 0);
      window.pad_lower[axis] = mode == AutoPad::SameUpper ? cut / 2 : cut - cut / 2;
      window.pad_upper[axis] = full - field[axis] - window.pad_lower[axis];
    }
    params.pad_lower[axis] = border - window.pad_lower[axis];
    params.pad_upper[axis] = border - window.pad_upper[axis] + extra[axis];
  }
  params.input_dilations = std::exchange(params.strides, Shape(axes, 1));
  params.groups = node.integer("group", 1);
  conv.w = transposed_weights(b, conv.w, params.groups);
  return {b.convolution(conv)};
}

MultiConvOptions read_multi_conv_options(OpCall& node) {
  MultiConvOptions options;
  const std::string plan = node.text("planType", "parallel");
  if (plan != "parallel" && plan != "serial") {
    fail("planType must be parallel or serial, not '{}'", plan);
  }
  options.parallel = plan == "parallel";
  options.per_conv_reserved_tiles =
      node.integer("perConvReservedTiles", options.per_conv_reserved_tiles);
  if (!std::in_range<uint32_t>(options.per_conv_reserved_tiles)) {
    fail("perConvReservedTiles must be a number of tiles, not {}", options.per_conv_reserved_tiles);
  }
  if (node.has("cycleBackOff")) options.cycle_back_off = node.real("cycleBackOff");
  if (!std::isfinite(options.cycle_back_off) || options.cycle_back_off < 0) {
    fail("cycleBackOff must be a finite number of 0 or more, not {}", options.cycle_back_off);
  }
  return options;
}

/// Pads the field of a convolution's result. The bias is added after the padding, so the new
/// elements are copies of it; joining them on leaves the result with its single rounding.
ValueId pad_result(GraphBuilder& b, ValueId y, std::optional<ValueId> bias, Shape lower,
                   Shape upper) {
  lower.insert(lower.begin(), 2, 0);
  upper.insert(upper.begin(), 2, 0);
  if (!bias) return b.pad(y, lower, upper);
  for (int axis = 2; axis < b.rank(y); ++axis) {
    const auto border = [&](int64_t width) {
      Shape shape = b.shape(y);
      shape[axis] = width;
      return b.broadcast_along(*bias, 1, shape);
    };
    y = b.concat({border(lower[axis]), y, border(upper[axis])}, axis);
  }
  return y;
}

std::vector<ValueId> multi_conv(OpCall& node, GraphBuilder& b) {
  const int64_t count = node.integer("numConvs");
  if (count < 1) fail("numConvs is {}, and must be at least 1", count);
  std::vector<ConvOperands> convs = read_convs(node, b, count);
  const int64_t total = total_field_axes(b, convs);
  AxisList input_dilations(node, "inDilations", total, 1);
  for (ConvOperands& conv : convs) {
    conv.params.input_dilations = input_dilations.take(field_axes(b, conv));
    const int64_t channels_per_group = std::max<int64_t>(b.shape(conv.w)[1], 1);
    conv.params.groups = std::max<int64_t>(b.shape(conv.x)[1] / channels_per_group, 1);
  }
  std::vector<ValueId> results = b.convolutions(convs, read_multi_conv_options(node));

  if (std::ranges::any_of(node.ints("outPads"), [](int64_t pad) { return pad < 0; })) {
    fail("outPads {} must not be negative", to_string(node.ints("outPads")));
  }
  AxisList out_pads(node, "outPads", 2 * total, 0);
  for (size_t i = 0; i < convs.size(); ++i) {
    const Shape lower = out_pads.take(field_axes(b, convs[i]));
    const Shape upper = out_pads.take(field_axes(b, convs[i]));
    results[i] = pad_result(b, results[i], convs[i].bias, lower, upper);
  }
  return results;
}

}  // namespace

void apply_conv_hints(OpCall& node, std::vector<ConvOperands>& convs) {
  apply_hint("availableMemoryProportion", node.reals("__available_memory"), convs);
  apply_hint("partialsType", node.texts("__partials_type"), convs);
  apply_hint("enableConvDithering", node.ints("__enable_conv_dithering"), convs);
}

std::vector<OpDefinition> convolution_ops() {
  return {
      {&kOnnx, "Conv", conv, {}, "Floats. It may have any number of field axes."},
      {&kOnnx,
       "ConvTranspose",
       conv_transpose,
       {},
       "Floats. It may have any number of field axes."},
      {&kGraphcore, "MultiConv", multi_conv, {}, "Floats. It may have any number of field axes."},
  };
}

}  // namespace ipusim::onnx
