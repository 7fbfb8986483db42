// Sources, sinks, and the primitives that compute.
#include "graph/builder.h"

#include <algorithm>
#include <limits>

#include "graph/conv_shape.h"
#include "graph/random_seed.h"
#include "graph/scalars.h"
#include "graph/shapes.h"
#include "graph/window.h"
#include "support/error.h"

namespace ipusim {
namespace {

void require_number(DType dtype) {
  if (dtype == DType::Bool) fail("it needs numbers, not bool: cast them first");
}

/// A scalar that leaves any other unchanged under `op`.
HostTensor identity_of(prim::ReduceOp op, DType dtype) {
  if (op == prim::ReduceOp::Sum) return scalar_tensor(dtype, 0);
  if (op == prim::ReduceOp::Product) return scalar_tensor(dtype, 1);
  const bool lowest = op == prim::ReduceOp::Max;
  if (is_float(dtype)) {
    const double infinity = std::numeric_limits<double>::infinity();
    return scalar_tensor(dtype, lowest ? -infinity : infinity);
  }
  const IntegerRange range = integer_range(size_of(dtype) > 4 ? device_type(dtype) : dtype);
  return scalar_tensor(dtype, static_cast<double>(lowest ? range.lowest : range.highest));
}

TensorType conv_result_type(const GraphBuilder& builder, const ConvOperands& conv,
                            std::optional<DType> result_dtype) {
  const TensorType x = builder.type(conv.x);
  const TensorType w = builder.type(conv.w);
  if (!is_float(x.dtype) || w.dtype != x.dtype) {
    fail("the input {} and the weights {} must have the same floating-point type", to_string(x),
         to_string(w));
  }
  ensure(result_dtype.value_or(DType::F32) == DType::F32, "a convolution widens only to f32");
  const Shape shape = conv_output_shape(x.shape, w.shape, conv.params);
  const TensorType bias{x.dtype, {shape[1]}};
  if (conv.bias && builder.type(*conv.bias) != bias) {
    fail("the bias is {}, but the weights {} need {}", to_string(builder.type(*conv.bias)),
         to_string(w), to_string(bias));
  }
  return {result_dtype.value_or(x.dtype), shape};
}

}  // namespace

std::vector<ValueId> GraphBuilder::add_node(Primitive primitive, std::vector<ValueId> inputs,
                                            const std::vector<TensorType>& results) {
  for (const TensorType& result : results) check_shape(result.shape);
  std::vector<ValueId> outputs;
  for (const TensorType& result : results) {
    outputs.push_back(static_cast<ValueId>(graph_.values.size()));
    graph_.values.push_back({.type = result, .node = static_cast<int32_t>(graph_.nodes.size())});
  }
  graph_.nodes.push_back({std::move(primitive), std::move(inputs), outputs, origin_});
  const Node& node = graph_.nodes.back();
  open_scopes_ += int{node.opens_scope()} - int{node.closes_scope()};
  return outputs;
}

void GraphBuilder::begin_origin(Origin origin) {
  origin_ = static_cast<int32_t>(graph_.origins.size());
  graph_.origins.push_back(std::move(origin));
}

void GraphBuilder::place(const Placement& placement) {
  graph_.origins.at(origin_).in_model = true;
  graph_.origins.at(origin_).placement = placement;
}

void GraphBuilder::name(ValueId x, const std::string& name) {
  if (graph_.values[x].name.empty()) graph_.values[x].name = name;
}

ValueId GraphBuilder::input(const std::string& name, const TensorType& type) {
  const ValueId x = add_node(prim::Input{}, {}, {type}).front();
  this->name(x, name);
  graph_.inputs.push_back({name, x, type.dtype});
  return x;
}

void GraphBuilder::output(const std::string& name, ValueId x, std::optional<DType> host_dtype) {
  if (host_dtype && device_type(*host_dtype) != device_type(dtype(x))) {
    fail("the output '{}' is declared as {}, but it is computed as {}", name,
         to_string(*host_dtype), to_string(type(x)));
  }
  this->name(x, name);
  if (open_scopes_ > 0) x = add_node(prim::Pin{}, {x}, {type(x)}).front();
  graph_.outputs.push_back({name, x, host_dtype.value_or(dtype(x))});
}

ValueId GraphBuilder::constant(HostTensor value) {
  return constant(std::make_shared<const HostTensor>(std::move(value)));
}

ValueId GraphBuilder::constant(std::shared_ptr<const HostTensor> value) {
  const TensorType type = value->type;
  return add_node(prim::Constant{std::move(value)}, {}, {type}).front();
}

ValueId GraphBuilder::full(const TensorType& type, double value) {
  HostTensor scalar = scalar_tensor(type.dtype, value);
  scalar.type.shape.assign(type.shape.size(), 1);
  return broadcast(constant(std::move(scalar)), type.shape);
}

ValueId GraphBuilder::reduce(prim::ReduceOp op, ValueId x, const std::vector<int>& axes,
                             bool keep_axes) {
  require_number(dtype(x));
  ensure(normalize_axes({axes.begin(), axes.end()}, rank(x)) == axes, "reduced axes ascend");
  if (axes.empty()) return x;
  const Shape result = reduced_shape(shape(x), axes, keep_axes);
  if (is_empty(x)) return broadcast(constant(identity_of(op, dtype(x))), result);
  const TensorType dropped{dtype(x), reduced_shape(shape(x), axes, false)};
  return reshape(add_node(prim::Reduce{op, axes}, {x}, {dropped}).front(), result);
}

std::vector<ValueId> GraphBuilder::convolutions(const std::vector<ConvOperands>& convs,
                                                const MultiConvOptions& options,
                                                std::optional<DType> result_dtype) {
  std::vector<ValueId> results(convs.size());
  prim::Convolution primitive{.options = options};
  std::vector<ValueId> operands;
  std::vector<TensorType> types;
  std::vector<size_t> computed;
  for (size_t i = 0; i < convs.size(); ++i) {
    const ConvOperands& conv = convs[i];
    const TensorType type = conv_result_type(*this, conv, result_dtype);
    if (is_empty(conv.x) || is_empty(conv.w)) {
      results[i] =
          conv.bias ? broadcast_along(cast(*conv.bias, type.dtype), 1, type.shape) : full(type, 0);
      continue;
    }
    primitive.convs.push_back(conv.params);
    primitive.convs.back().has_bias = conv.bias.has_value();
    operands.insert(operands.end(), {conv.x, conv.w});
    if (conv.bias)
      operands.push_back(cast(*conv.bias, conv_partials_type(conv.params, type.dtype)));
    types.push_back(type);
    computed.push_back(i);
  }
  if (computed.empty()) return results;
  const std::vector<ValueId> outputs = add_node(std::move(primitive), operands, types);
  for (size_t i = 0; i < computed.size(); ++i) results[computed[i]] = outputs[i];
  return results;
}

ValueId GraphBuilder::window_reduce(prim::WindowOp op, ValueId x, const prim::Window& window) {
  constexpr int64_t kHalfCountsTo = 2048;
  if (!is_float(dtype(x))) fail("it needs floats, not {}", to_string(dtype(x)));
  const Shape result = windowed_shape(shape(x), window);
  if (is_empty(x) && element_count(result) != 0) fail("its windows hold nothing but padding");
  if (op == prim::WindowOp::ArgMax && element_count(window.kernel) > kHalfCountsTo) {
    x = cast(x, DType::F32);
  }
  const TensorType type{op == prim::WindowOp::Sum ? DType::F32 : dtype(x), result};
  return add_node(prim::WindowReduce{op, window}, {x}, {type}).front();
}

ValueId GraphBuilder::window_spread(ValueId y, std::optional<ValueId> taps,
                                    const prim::Window& window, const Shape& shape) {
  ensure(windowed_shape(shape, window) == this->shape(y), "each window spreads one element");
  std::vector<ValueId> operands{y};
  if (taps) operands = {cast(y, dtype(*taps)), *taps};
  const TensorType type{dtype(operands.front()), shape};
  return cast(add_node(prim::WindowSpread{window}, operands, {type}).front(), dtype(y));
}

SelectResult GraphBuilder::select(ValueId x, int axis, const prim::Select& params) {
  require_number(dtype(x));
  axis = normalize_axis(axis, rank(x));
  const int64_t length = shape(x)[axis];
  if (params.kind == prim::Select::Kind::Median) {
    ensure(params.k == 1, "a median is one element");
    if (length == 0) fail("there is no median of no elements");
  }
  if (params.k < 0) fail("k is {}, and must not be negative", params.k);
  if (params.k > length) fail("Cannot take top-{} on dim of size {}", params.k, length);
  if (length > std::numeric_limits<int32_t>::max()) {
    fail("the indices of {} elements do not fit in i32", length);
  }

  const int last = rank(x) - 1;
  const ValueId rows = move_axis(x, axis, last);
  Shape chosen = shape(rows);
  chosen.back() = params.k;
  const auto results = add_node(params, {rows}, {{dtype(x), chosen}, {DType::I32, chosen}});
  return {move_axis(results[0], last, axis), move_axis(results[1], last, axis)};
}

void GraphBuilder::declare_random_seed() {
  if (!find_random_seed(graph_)) state(std::string(kRandomSeedState), random_seed_tensor(0).type);
}

ValueId GraphBuilder::random(const Shape& shape, const prim::Random& params) {
  declare_random_seed();
  return add_node(params, {}, {{DType::F32, shape}}).front();
}

}  // namespace ipusim
