#include "graph/scalars.h"

#include <cstring>

namespace ipusim {

IntegerRange integer_range(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  const WideInt count = WideInt{1} << (8 * size_of(dtype));
  if (device_type(dtype) == DType::U32) return {0, count - 1};
  return {-count / 2, count / 2 - 1};
}

WideInt load_integer(const HostTensor& tensor, int64_t index) {
  const int size = size_of(tensor.type.dtype);
  uint64_t bits = 0;
  std::memcpy(&bits, &tensor.bytes[index * size], size);
  if (device_type(tensor.type.dtype) != DType::I32) return bits;
  const int unused = 64 - 8 * size;
  return static_cast<int64_t>(bits << unused) >> unused;
}

void store_integer(HostTensor& tensor, int64_t index, WideInt value) {
  const int size = size_of(tensor.type.dtype);
  std::memcpy(&tensor.bytes[index * size], &value, size);
}

HostTensor scalar_tensor(DType dtype, double value) {
  if (is_float(dtype)) {
    HostTensor scalar = HostTensor::zeros({DType::F64, {}});
    scalar.as<double>()[0] = value;
    return convert(std::move(scalar), dtype, "a scalar");
  }
  HostTensor scalar = HostTensor::zeros({dtype, {}});
  store_integer(scalar, 0, static_cast<WideInt>(value));
  return scalar;
}

}  // namespace ipusim
