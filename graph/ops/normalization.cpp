// Everything here is worked out in f32, and rounded once at the end.
#include <algorithm>

#include "graph/ops/axes.h"
#include "graph/ops/operands.h"
#include "graph/ops/registry.h"
#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;

ValueId scalar(GraphBuilder& b, double value) { return b.full({DType::F32, {}}, value); }

ValueId with_epsilon(OpCall& node, GraphBuilder& b, ValueId variance) {
  return b.add(variance, scalar(b, node.real("epsilon", kDefaultEpsilon)));
}

ValueId inverse_deviation(OpCall& node, GraphBuilder& b, ValueId variance) {
  return b.rsqrt(with_epsilon(node, b, variance));
}

/// The statistics keep the reduced axes, with length 1.
struct Moments {
  ValueId mean;
  ValueId centred;
  ValueId variance;
};

/// In two passes, so that a large mean does not swamp the variance.
Moments moments_of(GraphBuilder& b, ValueId x, const std::vector<int>& axes) {
  const ValueId wide = b.cast(x, DType::F32);
  const ValueId mean = mean_in_f32(b, wide, axes);
  const ValueId centred = b.sub(wide, mean);
  return {mean, centred, mean_in_f32(b, b.mul(centred, centred), axes)};
}

/// Input `index`, which must be floats of this shape, in f32 and as `view`.
ValueId parameter(OpCall& node, GraphBuilder& b, int index, const Shape& shape, const Shape& view) {
  const ValueId value = node.input(index);
  if (!is_float(b.dtype(value)) || b.shape(value) != shape) {
    fail("input {} is {}, but it must be floats of shape {}", index, to_string(b.type(value)),
         to_string(shape));
  }
  return b.reshape(b.cast(value, DType::F32), view);
}

/// Like x with only its channels left.
Shape channel_shape(const Shape& x) {
  return reduced_shape(x, other_axes({1}, static_cast<int>(x.size())), true);
}

/// The next value of the running statistic in input `index`. Before opset 14 that is in place,
/// so a state takes it on.
ValueId update_statistic(OpCall& node, GraphBuilder& b, int index, ValueId current,
                         double momentum) {
  const ValueId running = node.input(index);
  const ValueId kept = b.mul(b.cast(running, DType::F32), scalar(b, momentum));
  const ValueId added = b.mul(b.reshape(current, b.shape(running)), scalar(b, 1 - momentum));
  const ValueId next = b.stop_gradient(b.cast(b.add(kept, added), b.dtype(running)));
  if (node.opset() < 14 && b.graph().producer(running).is<prim::State>()) b.assign(running, next);
  return next;
}

bool is_training(OpCall& node) {
  if (node.opset() >= 14) return node.flag("training_mode", false);
  const bool is_test = node.opset() < 7 && node.flag("is_test", false);
  return !is_test && node.output_count() > 1;
}

std::vector<ValueId> batch_normalization(OpCall& node, GraphBuilder& b) {
  constexpr float kDefaultMomentum = 0.9F;
  const TensorType type = b.type(floats_of_rank(node, b, 1));
  const ValueId x =
      type.shape.size() == 1 ? b.reshape(node.input(0), {type.shape[0], 1}) : node.input(0);
  const bool is_spatial = node.opset() >= 9 || node.flag("spatial", true);
  const std::vector<int> axes = is_spatial ? other_axes({1}, b.rank(x)) : std::vector{0};
  const Shape shape = reduced_shape(b.shape(x), axes, false);
  const Shape view = reduced_shape(b.shape(x), axes, true);
  const ValueId scale = parameter(node, b, 1, shape, view);
  const ValueId bias = parameter(node, b, 2, shape, view);
  const ValueId mean = b.stop_gradient(parameter(node, b, 3, shape, view));
  const ValueId variance = b.stop_gradient(parameter(node, b, 4, shape, view));
  const float momentum = node.real("momentum", kDefaultMomentum);
  const auto affine = [&](ValueId value, ValueId factor, ValueId shift) {
    return b.reshape(b.cast(b.add(b.mul(value, factor), shift), type.dtype), type.shape);
  };

  if (!is_training(node)) {
    // `fold_batch_norms` looks for this form. The compiler can fold a square root, but no rsqrt.
    const ValueId factor = b.div(scale, b.sqrt(with_epsilon(node, b, variance)));
    return {affine(b.cast(x, DType::F32), factor, b.sub(bias, b.mul(mean, factor)))};
  }
  const Moments batch = moments_of(b, x, axes);
  std::vector results{
      affine(batch.centred, b.mul(scale, inverse_deviation(node, b, batch.variance)), bias),
      update_statistic(node, b, 3, batch.mean, momentum),
      update_statistic(node, b, 4, batch.variance, momentum)};
  if (node.opset() >= 14) return results;
  for (const ValueId saved : {batch.mean, batch.variance}) {
    results.push_back(b.cast(b.reshape(saved, shape), type.dtype));
  }
  return results;
}

/// Accepts the attribute stash_type if it asks for what tiles do anyway.
DType stash_type(OpCall& node) {
  constexpr int64_t kOnnxFloat = 1;
  if (const int64_t type = node.integer("stash_type", kOnnxFloat); type != kOnnxFloat) {
    fail("stash_type is {}, but statistics are always f32, which is 1", type);
  }
  return DType::F32;
}

std::vector<ValueId> layer_normalization(OpCall& node, GraphBuilder& b) {
  const ValueId x = floats_of_rank(node, b, 1);
  const int first = normalize_axis(node.integer("axis", -1), b.rank(x));
  const DType wide = stash_type(node);
  const Moments moments = moments_of(b, x, axes_from(first, b.rank(x)));
  const ValueId inverse = inverse_deviation(node, b, moments.variance);
  const auto spread = [&](ValueId value) { return b.broadcast(b.cast(value, wide), b.shape(x)); };
  ValueId y = b.mul(b.mul(moments.centred, inverse), spread(node.input(1)));
  if (const auto bias = node.optional_input(2)) y = b.add(y, spread(*bias));
  return {b.cast(y, b.dtype(x)), moments.mean, inverse};
}

/// The result, and each group's mean and inverse deviation. The scale and the bias have an entry
/// for each channel, or else for each group.
std::vector<ValueId> normalize_groups(OpCall& node, GraphBuilder& b, int64_t groups,
                                      bool per_channel) {
  const ValueId x = node.input(0);
  Shape grouped = b.shape(x);
  const int64_t channels = grouped[1];
  if (groups < 1 || channels % groups != 0) {
    fail("{} channels do not divide into {} groups", channels, groups);
  }
  grouped[1] = channels / groups;
  grouped.insert(grouped.begin() + 1, groups);
  const int rank = static_cast<int>(grouped.size());
  const Moments moments = moments_of(b, b.reshape(x, grouped), axes_from(2, rank));
  const ValueId inverse = inverse_deviation(node, b, moments.variance);

  Shape view = channel_shape(grouped);
  if (per_channel) view[2] = grouped[2];
  const Shape shape{element_count(view)};
  const ValueId factor = b.mul(inverse, parameter(node, b, 1, shape, view));
  const ValueId y = b.add(b.mul(moments.centred, factor), parameter(node, b, 2, shape, view));
  const auto statistic = [&](ValueId value) {
    return b.reshape(b.cast(value, b.dtype(x)), {grouped[0] * groups});
  };
  return {b.reshape(b.cast(y, b.dtype(x)), b.shape(x)), statistic(moments.mean),
          statistic(inverse)};
}

std::vector<ValueId> group_normalization(OpCall& node, GraphBuilder& b) {
  floats_of_rank(node, b, 2);
  const bool per_channel = node.opset() >= 21;
  if (per_channel) stash_type(node);
  return {normalize_groups(node, b, node.integer("num_groups"), per_channel).front()};
}

std::vector<ValueId> graphcore_group_normalization(OpCall& node, GraphBuilder& b) {
  floats_of_rank(node, b, 2);
  return normalize_groups(node, b, node.integer("num_groups"), true);
}

std::vector<ValueId> instance_normalization(OpCall& node, GraphBuilder& b) {
  const int64_t channels = b.shape(floats_of_rank(node, b, 2))[1];
  return {normalize_groups(node, b, std::max<int64_t>(channels, 1), true).front()};
}

std::vector<ValueId> local_response_normalization(OpCall& node, GraphBuilder& b) {
  constexpr float kDefaultAlpha = 1e-4F;
  constexpr float kDefaultBeta = 0.75F;
  const ValueId x = floats_of_rank(node, b, 2);
  const Shape shape = b.shape(x);
  const int64_t size = node.integer("size");
  check_steps({size}, 1, "the size");
  // The channels become the field, and the positions the channels.
  const int64_t farthest = std::max<int64_t>(shape[1] - 1, 0);
  const int64_t below = std::min((size - 1) / 2, farthest);
  const int64_t above = std::min(size / 2, farthest);
  const prim::Window window{{below + 1 + above}, {1}, {1}, {below}, {above}};
  const int64_t positions = element_count(pick_axes(shape, axes_from(2, b.rank(x))));
  const ValueId wide = b.cast(x, DType::F32);
  const ValueId squares = b.reshape(b.mul(wide, wide), {shape[0], shape[1], positions});
  const ValueId rows = b.window_reduce(prim::WindowOp::Sum, b.move_axis(squares, 1, 2), window);
  const ValueId sums = b.reshape(b.move_axis(rows, 2, 1), shape);

  const double weight = node.real("alpha", kDefaultAlpha) / static_cast<double>(size);
  const ValueId base = b.add(b.mul(sums, scalar(b, weight)), scalar(b, node.real("bias", 1)));
  const ValueId factor = b.exp(b.mul(b.log(base), scalar(b, -node.real("beta", kDefaultBeta))));
  return {b.cast(b.mul(wide, factor), b.dtype(x))};
}

}  // namespace

std::vector<OpDefinition> normalization_ops() {
  return {
      {&kOnnx, "BatchNormalization", batch_normalization, {}, "Floats."},
      {&kOnnx, "GroupNormalization", group_normalization, {}, "Floats. `stash_type` is f32."},
      {&kOnnx, "InstanceNormalization", instance_normalization, {}, "Floats."},
      {&kOnnx, "LayerNormalization", layer_normalization, {}, "Floats. `stash_type` is f32."},
      {&kOnnx, "LRN", local_response_normalization, {}, "Floats."},
      {&kGraphcore, "GroupNormalization", graphcore_group_normalization, {}, "Floats."},
  };
}

}  // namespace ipusim::onnx
