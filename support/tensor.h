#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "support/dtype.h"

namespace ipusim {

using Shape = std::vector<int64_t>;

/// Throws Error if a dimension is negative or the product overflows.
int64_t element_count(const Shape& shape);

/// In elements.
std::vector<int64_t> row_major_strides(const Shape& shape);

/// "[2,3]"
std::string to_string(const Shape& shape);

struct TensorType {
  DType dtype = DType::F32;
  Shape shape;

  bool operator==(const TensorType&) const = default;
};

/// "f32[2,3]"
std::string to_string(const TensorType& type);

/// A dense, row-major, little-endian array on the host.
struct HostTensor {
  TensorType type;
  std::vector<std::byte> bytes;

  static HostTensor zeros(TensorType type);

  template <typename T>
  std::span<T> as() {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  template <typename T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  bool operator==(const HostTensor&) const = default;
};

/// Converts each element. Floats round to nearest, as in NumPy. An integer that does not fit is
/// an Error that calls the tensor `what`.
HostTensor convert(HostTensor tensor, DType dtype, const std::string& what);

/// The elements as tiles hold them: of `device_type`, with bools widened to u32.
HostTensor to_device_storage(HostTensor tensor, const std::string& what);

}  // namespace ipusim
