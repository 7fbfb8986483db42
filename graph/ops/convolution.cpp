#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/conv_shape.h"
#include "graph/ops/conv_hints.h"
#include "graph/ops/registry.h"
#include "graph/shapes.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

/// A list attribute with entries for each field axis of each convolution, end to end.
class AxisList {
 public:
  AxisList(OpCall& node, const std::string& name, int64_t length, int64_t fallback)
      : values_(node.ints(name)) {
    if (values_.empty()) values_.assign(length, fallback);
    if (std::ssize(values_) != length) {
      fail("the attribute '{}' is {}, but the inputs' shapes call for {} entries", name,
           to_string(values_), length);
    }
  }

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

void apply_auto_pad(const std::string& mode, const Shape& x, const Shape& w,
                    prim::ConvParams& params) {
  if (mode == "NOTSET" || mode.empty()) return;
  if (mode != "VALID" && mode != "SAME_UPPER" && mode != "SAME_LOWER") {
    fail("auto_pad must be NOTSET, VALID, SAME_UPPER or SAME_LOWER, not '{}'", mode);
  }
  const int axes = static_cast<int>(params.strides.size());
  if (params.pad_lower != Shape(axes, 0) || params.pad_upper != Shape(axes, 0)) {
    fail("it has both pads and auto_pad {}: remove one", mode);
  }
  if (mode == "VALID") return;
  check_steps(params.strides, axes, "the strides");
  check_steps(params.dilations, axes, "the dilations");
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t stride = params.strides[axis];
    const int64_t last_window = (ceil_div(x[axis + 2], stride) - 1) * stride;
    const int64_t end = last_window + dilated_size(w[axis + 2], params.dilations[axis]);
    const int64_t padding = std::max<int64_t>(end - x[axis + 2], 0);
    params.pad_lower[axis] = mode == "SAME_UPPER" ? padding / 2 : padding - padding / 2;
    params.pad_upper[axis] = padding - params.pad_lower[axis];
  }
}

std::vector<ValueId> conv(OpCall& node, GraphBuilder& b) {
  ConvOperands conv = read_convs(node, b, 1).front();
  const Shape w = b.shape(conv.w);
  const Shape kernel = node.ints("kernel_shape");
  if (!kernel.empty() && kernel != Shape(w.begin() + 2, w.end())) {
    fail("kernel_shape is {}, but the weights are {}", to_string(kernel), to_string(w));
  }
  conv.params.groups = node.integer("group", 1);
  apply_auto_pad(node.text("auto_pad", "NOTSET"), b.shape(conv.x), w, conv.params);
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
      {&kOnnx, "Conv", conv, {}, "Floats; any number of field axes."},
      {&kGraphcore, "MultiConv", multi_conv, {}, "Floats; any number of field axes."},
  };
}

}  // namespace ipusim::onnx
