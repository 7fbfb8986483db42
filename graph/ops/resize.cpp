// Resize works along one axis after another: each output is a weighted sum of a few inputs, whose
// positions and weights are known when compiling.
#include <algorithm>
#include <array>
#include <cmath>

#include "graph/ops/axes.h"
#include "graph/ops/operands.h"
#include "graph/ops/registry.h"
#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

// Each is in the order of its names, in `read_method`.
enum class Filter : uint8_t { Nearest, Linear, Cubic };
enum class Rounding : uint8_t { PreferFloor, PreferCeil, Floor, Ceil };
enum class Coordinates : uint8_t {
  HalfPixel,
  Symmetric,
  PyTorch,
  AlignCorners,
  Asymmetric,
  ForNearest,
  Crop
};
enum class Aspect : uint8_t { Stretch, NotLarger, NotSmaller };

/// The defaults are those of Upsample.
struct Method {
  Filter filter = Filter::Nearest;
  Rounding rounding = Rounding::Floor;
  Coordinates coordinates = Coordinates::Asymmetric;
  double cubic_a = 0;
  bool antialias = false;
  bool exclude_outside = false;
  double extrapolation = 0;
};

/// One axis. The scale is a fraction, so that whole positions come out exactly.
struct Stretch {
  int axis = 0;
  int64_t from = 1;
  int64_t to = 1;
  double numerator = 1;
  double denominator = 1;
  double crop_start = 0;
  double crop_end = 1;

  double scale() const { return numerator / denominator; }
};

Method read_method(OpCall& node) {
  constexpr float kDefaultCubicA = -0.75F;
  return {choose<Filter>(node, "mode", {"nearest", "linear", "cubic"}),
          choose<Rounding>(node, "nearest_mode",
                           {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
          choose<Coordinates>(
              node, "coordinate_transformation_mode",
              {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
               "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
          node.real("cubic_coeff_a", kDefaultCubicA),
          node.flag("antialias", false),
          node.flag("exclude_outside", false),
          node.real("extrapolation_value", 0)};
}

/// Where an output lies in the input.
double source_of(const Stretch& s, Coordinates coordinates, int64_t position) {
  const auto x = static_cast<double>(position);
  const auto from = static_cast<double>(s.from);
  const double exact_length = from * s.numerator / s.denominator;
  const double centre = (x + 0.5) * s.denominator / s.numerator;
  const double aligned = s.to == 1 ? 0 : x * (from - 1) / static_cast<double>(s.to - 1);
  switch (coordinates) {
    case Coordinates::HalfPixel:
      return centre - 0.5;
    case Coordinates::Symmetric:
      return centre - 0.5 + from / 2 * (1 - static_cast<double>(s.to) / exact_length);
    case Coordinates::PyTorch:
      return s.to == 1 ? 0 : centre - 0.5;
    case Coordinates::AlignCorners:
      return aligned;
    case Coordinates::Asymmetric:
      return x * s.denominator / s.numerator;
    case Coordinates::ForNearest:
      return centre;
    default:
      return s.crop_start * (from - 1) +
             (s.crop_end - s.crop_start) * (s.to == 1 ? (from - 1) / 2 : aligned);
  }
}

/// A position that misses a whole or a half only by the rounding of an f32 scale is taken as on it.
double nearest(double x, Rounding rounding) {
  x = static_cast<float>(x);
  return std::array{std::ceil(x - 0.5), std::floor(x + 0.5), std::floor(x), std::ceil(x)}.at(
      static_cast<size_t>(rounding));
}

double weight_at(const Method& method, double distance) {
  const double x = std::abs(distance);
  if (method.filter == Filter::Linear) return std::max(1 - x, 0.0);
  const double a = method.cubic_a;
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

struct Tap {
  int64_t position = 0;
  double weight = 1;
};
using Taps = std::vector<Tap>;

/// Taps beyond an edge read the edge, or are dropped.
Taps taps_at(const Stretch& s, const Method& method, double source) {
  const auto last = static_cast<double>(s.from - 1);
  const auto inside = [&](double x) { return static_cast<int64_t>(std::clamp(x, 0.0, last)); };
  if (method.filter == Filter::Nearest) return {{inside(nearest(source, method.rounding))}};
  const double zoom = method.antialias ? std::min(s.scale(), 1.0) : 1;
  const double radius = (method.filter == Filter::Linear ? 1 : 2) / zoom;
  check_table_size(2 * radius * static_cast<double>(s.to));
  Taps taps;
  double total = 0;
  const auto first = static_cast<int64_t>(std::ceil(source - radius));
  for (int64_t i = first; static_cast<double>(i) < source + radius; ++i) {
    const auto x = static_cast<double>(i);
    const double weight = weight_at(method, (x - source) * zoom);
    if (weight == 0 || (method.exclude_outside && (x < 0 || x > last))) continue;
    if (taps.empty() || taps.back().position != inside(x)) taps.push_back({inside(x), 0});
    taps.back().weight += weight;
    total += weight;
  }
  if (taps.empty()) return {{inside(source)}};
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

/// x at these positions along `axis`. Repeating each element equally is only a view.
ValueId pick(GraphBuilder& b, ValueId x, int axis, const std::vector<int64_t>& positions) {
  const Shape shape = b.shape(x);
  const int64_t count = std::ssize(positions);
  const int64_t repeats = count / shape[axis];
  bool is_repetition = repeats * shape[axis] == count;
  for (int64_t i = 0; is_repetition && i < count; ++i) is_repetition = positions[i] == i / repeats;
  if (!is_repetition) {
    HostTensor indices = HostTensor::zeros({DType::I64, {count}});
    std::ranges::copy(positions, indices.as<int64_t>().begin());
    return b.index_select(x, axis, b.constant(std::move(indices)));
  }
  return repeat_axis(b, x, axis, repeats, Repeat::Each);
}

/// Outputs with fewer taps than others repeat their last, and share its weight, so that an
/// infinity is never multiplied by zero.
ValueId weighted_sum(GraphBuilder& b, ValueId x, int axis, std::vector<Taps> outputs) {
  const size_t most = std::ranges::max(outputs, {}, &Taps::size).size();
  for (Taps& taps : outputs) {
    taps.back().weight /= static_cast<double>(most + 1 - taps.size());
    taps.resize(most, Tap(taps.back()));
  }
  std::vector<int64_t> positions;
  for (size_t tap = 0; tap < most; ++tap) {
    for (const Taps& taps : outputs) positions.push_back(taps[tap].position);
  }
  const ValueId picked = pick(b, x, axis, positions);
  if (most == 1) return picked;
  const int64_t count = std::ssize(outputs);
  const ValueId weights =
      axis_table(b, DType::F32, b.rank(x), axis, std::ssize(positions),
                 [&](int64_t i) { return outputs[i % count][i / count].weight; });
  Shape shape = b.shape(x);
  shape[axis] = count;
  shape.insert(shape.begin() + axis, static_cast<int64_t>(most));
  const ValueId terms = b.reshape(b.mul(b.cast(picked, DType::F32), weights), shape);
  return b.reduce(prim::ReduceOp::Sum, terms, {axis});
}

bool is_outside(const Stretch& s, double source) {
  return !(source >= 0 && source <= static_cast<double>(s.from - 1));
}

ValueId interpolate(GraphBuilder& b, ValueId x, const Stretch& s, const Method& method) {
  check_table_size(static_cast<double>(s.to));
  std::vector<Taps> outputs;
  for (int64_t i = 0; i < s.to; ++i) {
    const double source = source_of(s, method.coordinates, i);
    const bool extrapolates = method.coordinates == Coordinates::Crop && is_outside(s, source);
    outputs.push_back(extrapolates ? Taps{Tap{}} : taps_at(s, method, source));
  }
  return weighted_sum(b, x, s.axis, std::move(outputs));
}

ValueId extrapolate(GraphBuilder& b, ValueId y, const Stretch& s, double value) {
  const auto outside = [&](int64_t i) { return is_outside(s, source_of(s, Coordinates::Crop, i)); };
  if (!outside(0) && !outside(s.to - 1)) return y;
  const ValueId filler = b.cast(b.full({DType::F32, {}}, value), b.dtype(y));
  return b.where(axis_table(b, DType::Bool, b.rank(y), s.axis, s.to, outside), filler, y);
}

ValueId resample(OpCall& node, GraphBuilder& b, std::vector<Stretch> stretches,
                 const Method& method) {
  ValueId x = node.input(0);
  TensorType result = b.type(x);
  if (method.filter != Filter::Nearest && !is_float(result.dtype)) {
    fail("only the mode nearest takes {}: cast it to floats", to_string(result.dtype));
  }
  for (const Stretch& s : stretches) result.shape[s.axis] = s.to;
  check_shape(result.shape);
  if (element_count(result.shape) == 0) return b.full(result, 0);
  if (b.is_empty(x)) fail("an empty input cannot become {}", to_string(result.shape));
  // Gathering f16 moves half the bytes, but its gradient would be rounded after every tap.
  if (method.filter != Filter::Nearest && node.is_training()) x = b.cast(x, DType::F32);
  // Shrinking first keeps what lies between the axes small.
  std::ranges::stable_sort(stretches, {}, &Stretch::scale);
  for (const Stretch& s : stretches) {
    const bool crops = method.coordinates == Coordinates::Crop;
    if (crops || s.scale() != 1) x = interpolate(b, x, s, method);
  }
  x = b.cast(x, result.dtype);
  if (method.coordinates != Coordinates::Crop) return x;
  for (const Stretch& s : stretches) x = extrapolate(b, x, s, method.extrapolation);
  return x;
}

int64_t whole_length(double length) {
  if (length > static_cast<double>(kMaxTensorElements))
    fail("an axis of {} elements is too long", length);
  return static_cast<int64_t>(length);
}

std::vector<Stretch> by_scales(const Shape& x, const std::vector<int>& axes,
                               const std::vector<float>& scales) {
  require_entries(scales.size(), axes.size(), "scales");
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!(scales[i] > 0) || std::isinf(scales[i]))
      fail("a scale must be positive and finite, not {}", scales[i]);
    const int64_t from = x[axes[i]];
    stretches.push_back(
        {axes[i], from, whole_length(static_cast<float>(from) * scales[i]), scales[i]});
  }
  return stretches;
}

std::vector<Stretch> by_sizes(const Shape& x, const std::vector<int>& axes, const Shape& sizes,
                              Aspect aspect) {
  require_entries(sizes.size(), axes.size(), "sizes");
  check_shape(sizes);
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t from = x[axes[i]];
    stretches.push_back({axes[i], from, sizes[i], static_cast<double>(sizes[i]),
                         static_cast<double>(std::max<int64_t>(from, 1))});
  }
  if (aspect == Aspect::Stretch) return stretches;
  const auto [least, most] = std::ranges::minmax(stretches, {}, &Stretch::scale);
  for (Stretch& s : stretches) {
    s.numerator = (aspect == Aspect::NotLarger ? least : most).numerator;
    s.denominator = (aspect == Aspect::NotLarger ? least : most).denominator;
    s.to = whole_length(std::round(static_cast<double>(s.from) * s.numerator / s.denominator));
  }
  return stretches;
}

std::vector<float> optional_reals(OpCall& node, int index) {
  return node.optional_input(index) ? node.constant_reals(index) : std::vector<float>{};
}

/// Resize in opset 10 is this too.
std::vector<ValueId> upsample(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  std::vector<float> scales;
  if (node.opset() < 7) {
    scales = {1, 1, node.real("height_scale"), node.real("width_scale")};
  } else {
    scales = node.opset() < 9 ? node.reals("scales") : node.constant_reals(1);
  }
  const Method method{
      choose<Filter>(node, "mode", {"nearest", node.opset() < 7 ? "bilinear" : "linear"})};
  return {resample(node, b, by_scales(b.shape(x), all_axes(b.rank(x)), scales), method)};
}

std::vector<ValueId> resize(OpCall& node, GraphBuilder& b) {
  if (node.opset() < 11) return upsample(node, b);
  const ValueId x = node.input(0);
  const Method method = read_method(node);
  const std::vector<int> axes = listed_axes(node.ints("axes"), b.rank(x), b.rank(x));
  const auto aspect =
      choose<Aspect>(node, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const std::vector<float> region = optional_reals(node, 1);
  const std::vector<float> scales = optional_reals(node, 2);
  const Shape sizes = node.list("sizes", 3, 11);
  if (scales.empty() == sizes.empty()) fail("it needs scales or sizes, and not both");
  std::vector<Stretch> stretches = sizes.empty() ? by_scales(b.shape(x), axes, scales)
                                                 : by_sizes(b.shape(x), axes, sizes, aspect);
  if (method.coordinates == Coordinates::Crop && !region.empty()) {
    require_entries(region.size(), 2 * axes.size(), "roi");
    for (size_t i = 0; i < axes.size(); ++i) {
      stretches[i].crop_start = region[i];
      stretches[i].crop_end = region[axes.size() + i];
    }
  }
  return {resample(node, b, std::move(stretches), method)};
}

}  // namespace

std::vector<OpDefinition> resize_ops() {
  constexpr std::string_view kLimits = "Floats. The mode `nearest` takes any type.";
  return {
      {&kOnnx, "Resize", resize, {1, 2, 3}, kLimits},
      {&kOnnx, "Upsample", upsample, {1}, kLimits},
  };
}

}  // namespace ipusim::onnx
