// Ops that draw from the tiles' generators.
#include <algorithm>
#include <bit>

#include "graph/ops/operands.h"
#include "graph/ops/registry.h"
#include "graph/proto/proto.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

ValueId scalar_input(OpCall& node, GraphBuilder& b, int index, std::string_view name, DType dtype,
                     double fallback) {
  const std::optional<ValueId> x = node.optional_input(index);
  if (!x) return b.full({dtype, {}}, fallback);
  return b.stop_gradient(b.cast(as_scalar(b, *x, name), dtype));
}

/// The share of the elements to drop, as an f32 scalar: 0 outside training.
ValueId read_ratio(OpCall& node, GraphBuilder& b) {
  const TensorType scalar{DType::F32, {}};
  const bool has_inputs = node.opset() >= 12;
  const bool is_test = node.opset() < 7 && node.flag("is_test", false);
  const ValueId ratio = has_inputs ? scalar_input(node, b, 1, "ratio", DType::F32, 0.5)
                                   : b.full(scalar, node.real("ratio", 0.5F));
  const ValueId trains = has_inputs ? scalar_input(node, b, 2, "training_mode", DType::Bool, 0)
                                    : b.full({DType::Bool, {}}, node.is_training() && !is_test);
  if (known_value(b, trains) == 0) return b.full(scalar, 0);
  if (const auto known = known_value(b, ratio); known && !(*known >= 0 && *known < 1)) {
    fail("the ratio is {}, and must be at least 0 and less than 1", static_cast<float>(*known));
  }
  return b.where(trains, ratio, b.full(scalar, 0));
}

std::vector<ValueId> dropout(OpCall& node, GraphBuilder& b) {
  const ValueId x = floats_of_rank(node, b, 0);
  const TensorType type = b.type(x);
  const DType mask_dtype = node.opset() >= 10 ? DType::Bool : type.dtype;
  prim::Random draw;
  if (node.opset() >= 12 && node.has("seed")) {
    const auto seed = static_cast<uint64_t>(node.integer("seed"));
    draw.salt = static_cast<uint32_t>(seed ^ (seed >> 32U) * 0x9E3779B9U);
  }
  const ValueId ratio = read_ratio(node, b);
  if (known_value(b, ratio) == 0) return {x, b.full({mask_dtype, type.shape}, 1)};

  const ValueId kept = b.less_equal(ratio, b.random(type.shape, draw));
  const ValueId scale = b.reciprocal(b.sub(b.full_like(ratio, 1), ratio));
  const ValueId scaled = b.cast(b.mul(b.cast(x, DType::F32), scale), type.dtype);
  return {b.where(kept, scaled, b.full(type, 0)), b.cast(kept, mask_dtype)};
}

/// offset + scale * a draw, in the shape and type that the node's attributes give.
ValueId drawn(OpCall& node, GraphBuilder& b, prim::Random draw, float offset, float scale) {
  constexpr int64_t kOnnxFloat = 1;
  const DType dtype = to_dtype(node.integer("dtype", kOnnxFloat));
  if (!is_float(dtype)) fail("it makes floats, not {}", to_string(dtype));
  if (node.has("seed")) draw.salt = std::bit_cast<uint32_t>(node.real("seed"));
  const Shape shape = node.ints("shape");
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    fail("the shape {} has a negative size", to_string(shape));
  }
  const TensorType scalar{DType::F32, {}};
  const ValueId scaled = b.mul(b.random(shape, draw), b.full(scalar, scale));
  return b.cast(b.add(scaled, b.full(scalar, offset)), dtype);
}

std::vector<ValueId> random_uniform(OpCall& node, GraphBuilder& b) {
  const float low = node.real("low", 0);
  return {drawn(node, b, {}, low, node.real("high", 1) - low)};
}

std::vector<ValueId> random_normal(OpCall& node, GraphBuilder& b) {
  const prim::Random draw{.distribution = prim::Random::Distribution::Normal};
  return {drawn(node, b, draw, node.real("mean", 0), node.real("scale", 1))};
}

}  // namespace

std::vector<OpDefinition> random_ops() {
  return {{&kOnnx,
           "Dropout",
           dropout,
           {},
           "Floats. The mask comes from the tiles' generators. Before opset 12 it drops only in "
           "training."},
          {&kOnnx,
           "RandomNormal",
           random_normal,
           {},
           "Floats. Each is a sum of twelve uniform numbers."},
          {&kOnnx, "RandomUniform", random_uniform, {}, "Floats."}};
}

}  // namespace ipusim::onnx
