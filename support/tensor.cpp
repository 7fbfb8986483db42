#include "support/tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "support/error.h"
#include "support/float_formats.h"
#include "support/host_memory.h"

namespace ipusim {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are copied as they lie");

// Elements that have no arithmetic type of their own.
enum class HalfElement : uint16_t {};
enum class BoolElement : uint8_t {};

template <typename Visitor>
void visit_element_type(DType dtype, Visitor&& visit) {
  switch (dtype) {
    case DType::F32:
      return visit(float{});
    case DType::F16:
      return visit(HalfElement{});
    case DType::I32:
      return visit(int32_t{});
    case DType::U32:
      return visit(uint32_t{});
    case DType::Bool:
      return visit(BoolElement{});
    case DType::F64:
      return visit(double{});
    case DType::I64:
      return visit(int64_t{});
    case DType::U64:
      return visit(uint64_t{});
    case DType::I8:
      return visit(int8_t{});
    case DType::U8:
      return visit(uint8_t{});
    case DType::I16:
      return visit(int16_t{});
    case DType::U16:
      return visit(uint16_t{});
  }
}

template <typename Element>
auto number_in(Element element) {
  if constexpr (std::is_same_v<Element, HalfElement>) {
    return half_to_float(static_cast<uint16_t>(element));
  } else if constexpr (std::is_same_v<Element, BoolElement>) {
    return element == BoolElement{} ? 0 : 1;
  } else {
    return +element;
  }
}

/// Rounds to odd, so that a second rounding to f16 gives what a single one would.
float narrow_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (!std::isfinite(nearest) || nearest == value) return nearest;
  const uint32_t overshoot = std::abs(nearest) > std::abs(value) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(nearest) - overshoot) | 1);
}

template <typename Element, typename Number>
bool fits(Number number) {
  if constexpr (!std::is_integral_v<Element>) {
    return true;
  } else if constexpr (std::is_integral_v<Number>) {
    return std::in_range<Element>(number);
  } else {
    const double whole = std::trunc(number);
    return whole >= static_cast<double>(std::numeric_limits<Element>::min()) &&
           whole < std::ldexp(1.0, std::numeric_limits<Element>::digits);
  }
}

template <typename Element, typename Number>
Element element_from(Number number) {
  if constexpr (std::is_same_v<Element, BoolElement>) {
    return static_cast<BoolElement>(number != 0);
  } else if constexpr (!std::is_same_v<Element, HalfElement>) {
    return static_cast<Element>(number);
  } else if constexpr (std::is_same_v<Number, double>) {
    return HalfElement{float_to_half(narrow_to_odd(number))};
  } else {
    return HalfElement{float_to_half(static_cast<float>(number))};
  }
}

template <typename Number>
[[noreturn]] void fail_to_fit(const std::string& what, size_t index, Number number, DType dtype) {
  fail("{}: element {} is {}, which does not fit in {}", what, index, number, to_string(dtype));
}

template <typename From, typename To>
void convert_elements(const HostTensor& source, HostTensor& result, const std::string& what) {
  const std::span<const From> from = source.as<From>();
  const std::span<To> to = result.as<To>();
  for (size_t i = 0; i < to.size(); ++i) {
    const auto number = number_in(from[i]);
    if (!fits<To>(number)) fail_to_fit(what, i, number, result.type.dtype);
    to[i] = element_from<To>(number);
  }
}

}  // namespace

int64_t element_count(const Shape& shape) {
  // Zeros are left out of the check, so that the strides of an empty tensor are safe too.
  int64_t product = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail("the shape {} has a negative dimension", to_string(shape));
    if (__builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product)) {
      fail("the shape {} has too many elements", to_string(shape));
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : product;
}

std::vector<int64_t> row_major_strides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

std::string to_string(const TensorType& type) {
  return std::string(to_string(type.dtype)) + to_string(type.shape);
}

HostTensor HostTensor::zeros(TensorType type) {
  const int64_t count = element_count(type.shape);
  const int element_bytes = size_of(type.dtype);
  if (count > host_memory_bytes() / element_bytes) {
    fail("a tensor of type {} is larger than this computer's {} MiB of memory", to_string(type),
         host_memory_bytes() >> 20);
  }
  return {std::move(type), std::vector<std::byte>(count * element_bytes)};
}

HostTensor convert(HostTensor tensor, DType dtype, const std::string& what) {
  if (tensor.type.dtype == dtype) return tensor;
  HostTensor result = HostTensor::zeros({dtype, tensor.type.shape});
  ensure(result.bytes.size() / size_of(dtype) == tensor.bytes.size() / size_of(tensor.type.dtype),
         "a tensor's bytes match its type");
  visit_element_type(tensor.type.dtype, [&]<typename From>(From) {
    visit_element_type(dtype,
                       [&]<typename To>(To) { convert_elements<From, To>(tensor, result, what); });
  });
  return result;
}

HostTensor to_device_storage(HostTensor tensor, const std::string& what) {
  const DType dtype = device_type(tensor.type.dtype);
  return convert(std::move(tensor), dtype == DType::Bool ? DType::U32 : dtype, what);
}

}  // namespace ipusim
