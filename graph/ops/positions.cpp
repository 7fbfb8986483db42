// Ops whose results depend on each element's position.
#include <cmath>

#include "graph/ops/operands.h"
#include "graph/ops/registry.h"
#include "graph/scalars.h"
#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

long double known_number(GraphBuilder& b, ValueId x, std::string_view name) {
  if (b.dtype(x) == DType::Bool) fail("{} must be a number, not a bool", name);
  const std::optional<long double> value = known_value(b, as_scalar(b, x, name));
  if (!value) fail("{} fixes a shape, so it must be known when compiling", name);
  return *value;
}

ValueId positions(GraphBuilder& b, int64_t count) { return b.cast(b.iota({count}, 0), DType::I64); }

ValueId integer(GraphBuilder& b, int64_t value) {
  return b.full({DType::I64, {}}, static_cast<double>(value));
}

std::vector<ValueId> one_hot(OpCall& node, GraphBuilder& b) {
  const long double wanted = known_number(b, node.input(1), "depth");
  if (!(wanted >= 1 && wanted <= INT32_MAX)) {
    fail("depth is {}, and must be from 1 to {}", wanted, INT32_MAX);
  }
  const auto depth = static_cast<int64_t>(wanted);
  const ValueId values = node.input(2);
  if (b.shape(values) != Shape{2}) {
    fail("the values must be [off, on], not {}", to_string(b.type(values)));
  }
  const DType dtype = b.dtype(node.input(0));
  ValueId indices = b.cast(node.input(0), DType::I64);
  if (node.opset() >= 11 && (is_float(dtype) || integer_range(dtype).lowest < 0)) {
    indices = b.where(b.less(indices, integer(b, 0)), b.add(indices, integer(b, depth)), indices);
  }
  Shape shape = b.shape(indices);
  const int axis = normalize_axis(node.integer("axis", -1), b.rank(indices) + 1);
  shape.insert(shape.begin() + axis, 1);
  indices = b.reshape(indices, shape);
  shape[axis] = depth;
  const ValueId is_hot = b.equal(indices, b.broadcast_along(positions(b, depth), axis, shape));
  return {b.where(is_hot, b.slice(values, {1}, {1}), b.slice(values, {0}, {1}))};
}

std::vector<ValueId> trilu(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(0);
  if (b.rank(x) < 2) fail("it needs matrices, not {}", to_string(b.type(x)));
  const int64_t rows = b.shape(x).rbegin()[1];
  const int64_t columns = b.shape(x).back();
  ValueId diagonal = b.reshape(positions(b, rows), {rows, 1});
  if (const auto k = node.optional_input(1)) {
    // Beyond the corners all values of k are alike, and the sum cannot overflow.
    const ValueId shift = b.max(as_scalar(b, *k, "k"), integer(b, -rows));
    diagonal = b.add(diagonal, b.min(shift, integer(b, columns)));
  }
  const ValueId column = positions(b, columns);
  const ValueId kept =
      node.flag("upper", true) ? b.less_equal(diagonal, column) : b.less_equal(column, diagonal);
  return {b.where(kept, x, b.full_like(x, 0))};
}

std::vector<ValueId> range(OpCall& node, GraphBuilder& b) {
  const DType dtype = b.dtype(node.input(0));
  if (b.dtype(node.input(1)) != dtype || b.dtype(node.input(2)) != dtype) {
    fail("start, limit and delta must have one type");
  }
  const long double start = known_number(b, node.input(0), "start");
  const long double limit = known_number(b, node.input(1), "limit");
  const long double delta = known_number(b, node.input(2), "delta");
  // In double for floats, as NumPy and onnxruntime count.
  const long double steps = (limit - start) / delta;
  const long double count = std::ceil(is_float(dtype) ? static_cast<double>(steps) : steps);
  if (delta == 0 || !(count <= INT32_MAX)) {
    fail("from {} to {} in steps of {} is more than {} elements", start, limit, delta, INT32_MAX);
  }
  if (node.opset() >= 27 && node.integer("stash_type", 1) != 1) {
    fail("stash_type must be 1: tiles have nothing wider than f32");
  }
  const DType wide = dtype == DType::F16 ? DType::F32 : dtype;
  const auto scalar = [&](int index) { return b.cast(b.reshape(node.input(index), {}), wide); };
  const ValueId i = b.cast(b.iota({count > 0 ? static_cast<int64_t>(count) : 0}, 0), wide);
  return {b.cast(b.add(b.mul(i, scalar(2)), scalar(0)), dtype)};
}

}  // namespace

std::vector<OpDefinition> position_ops() {
  return {
      {&kOnnx, "OneHot", one_hot, {1}, "Any type."},
      {&kOnnx, "Range", range, {0, 1, 2}, "Floats and integers."},
      {&kOnnx, "Trilu", trilu, {}, "Any type. k may be run-time data."},
  };
}

}  // namespace ipusim::onnx
