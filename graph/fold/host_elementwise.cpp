#include <algorithm>
#include <cmath>

#include "graph/elementwise_table.h"
#include "graph/fold/host_ops.h"
#include "graph/scalars.h"
#include "support/float_formats.h"

namespace ipusim {
namespace {

/// As the tile's arithmetic reads and writes f32: denormals are zero, and there is one NaN.
float tile_float(double value) { return canonical(round_to_f32(value)); }

double load_float(const HostTensor& x, int64_t index) {
  if (x.type.dtype == DType::F16) return half_to_float(x.as<uint16_t>()[index]);
  if (x.type.dtype == DType::F32) return tile_float(x.as<float>()[index]);
  return tile_float(static_cast<float>(x.as<double>()[index]));
}

/// To f16 arithmetic an infinity is an overflow like any other, and it saturates.
void store_float(HostTensor& x, int64_t index, double exact) {
  const float value = tile_float(exact);
  if (x.type.dtype == DType::F32) x.as<float>()[index] = value;
  if (x.type.dtype == DType::F64) x.as<double>()[index] = value;
  if (x.type.dtype == DType::F16) {
    const float largest = half_to_float(kHalfMax);
    x.as<uint16_t>()[index] = float_to_half(std::clamp(value, -largest, largest));
  }
}

/// For a cast or a choice between operands, which keep an infinity.
void store_keeping_infinity(HostTensor& x, int64_t index, double value) {
  if (x.type.dtype != DType::F16 || !std::isinf(value)) return store_float(x, index, value);
  x.as<uint16_t>()[index] = float_to_half(static_cast<float>(value));
}

/// Towards zero, saturating, with 0 for NaN. Narrow types go by way of i32.
WideInt float_to_integer(double value, DType dtype) {
  if (std::isnan(value)) return 0;
  const IntegerRange range = integer_range(size_of(dtype) < 4 ? DType::I32 : dtype);
  const auto whole = static_cast<WideInt>(std::clamp(value, -0x1p100, 0x1p100));
  return std::clamp(whole, range.lowest, range.highest);
}

void cast_element(const HostTensor& from, HostTensor& to, int64_t index) {
  if (is_float(from.type.dtype)) {
    const double value = load_float(from, index);
    if (is_float(to.type.dtype)) return store_keeping_infinity(to, index, value);
    return store_integer(to, index, float_to_integer(value, to.type.dtype));
  }
  const WideInt value = load_integer(from, index);
  if (is_float(to.type.dtype)) return store_float(to, index, static_cast<float>(value));
  store_integer(to, index, to.type.dtype == DType::Bool && value != 0 ? 1 : value);
}

void store_truth(HostTensor& x, int64_t index, double value) {
  store_integer(x, index, value != 0 ? 1 : 0);
}

template <typename Number>
void apply(Number (*function)(const Number*), Number (*load)(const HostTensor&, int64_t),
           void (*store)(HostTensor&, int64_t, Number), const std::vector<HostTensor>& operands,
           HostTensor& result) {
  std::vector<Number> numbers(operands.size());
  const int64_t count = element_count(result.type.shape);
  for (int64_t index = 0; index < count; ++index) {
    for (size_t i = 0; i < operands.size(); ++i) numbers[i] = load(operands[i], index);
    store(result, index, function(numbers.data()));
  }
}

HostTensor host_cast(const HostTensor& x, const TensorType& type) {
  // The device holds f32 and f64 alike, so no instruction touches the bits.
  if (is_float(type.dtype) && device_type(type.dtype) == device_type(x.type.dtype)) {
    return convert(convert(x, DType::F32, "a constant"), type.dtype, "a constant");
  }
  // Tiles test the bits, so a denormal is true.
  if (type.dtype == DType::Bool && is_float(x.type.dtype)) {
    return convert(convert(x, DType::F32, "a constant"), DType::Bool, "a constant");
  }
  HostTensor result = HostTensor::zeros(type);
  const int64_t count = element_count(type.shape);
  for (int64_t index = 0; index < count; ++index) cast_element(x, result, index);
  return result;
}

HostTensor host_where(const std::vector<HostTensor>& operands) {
  HostTensor result = operands[2];
  const int size = size_of(result.type.dtype);
  for (int64_t index = 0; index < element_count(result.type.shape); ++index) {
    if (load_integer(operands[0], index) == 0) continue;
    std::copy_n(&operands[1].bytes[index * size], size, &result.bytes[index * size]);
  }
  return result;
}

/// Neg and Abs of floats leave all the other bits alone.
HostTensor change_signs(ElementwiseOp op, HostTensor x) {
  const std::span<uint8_t> bytes = x.as<uint8_t>();
  const size_t size = size_of(x.type.dtype);
  for (size_t top = size - 1; top < bytes.size(); top += size) {
    bytes[top] = op == ElementwiseOp::Neg ? bytes[top] ^ 0x80 : bytes[top] & 0x7F;
  }
  return x;
}

}  // namespace

std::optional<HostTensor> host_elementwise(ElementwiseOp op,
                                           const std::vector<HostTensor>& operands,
                                           const TensorType& result) {
  using enum ElementwiseOp;
  const HostTensor& first = operands.front();
  const bool floats = is_float(first.type.dtype);
  if (op == Cast) return host_cast(first, result);
  if (op == BitCast) return HostTensor{result, first.bytes};
  if (op == Surrogate) return first;
  if (op == Where) return host_where(operands);
  if (floats && (op == Neg || op == Abs)) return change_signs(op, first);

  const ElementwiseRule& rule = elementwise_rule(op);
  if (floats && rule.on_floats == nullptr) return {};
  HostTensor values = HostTensor::zeros(result);
  if (!floats) {
    apply(rule.on_integers, load_integer, store_integer, operands, values);
  } else if (rule.has(ElementwiseRule::kCompares)) {
    apply(rule.on_floats, load_float, store_truth, operands, values);
  } else {
    const bool saturates = rule.has(ElementwiseRule::kOverflows);
    apply(rule.on_floats, load_float, saturates ? store_float : store_keeping_infinity, operands,
          values);
  }
  return values;
}

}  // namespace ipusim
