// Single elements of host tensors, of any type.
#pragma once

#include <cstdint>

#include "support/tensor.h"

namespace ipusim {

/// Holds every value of i64 and of u64.
using WideInt = __int128;

struct IntegerRange {
  WideInt lowest = 0;
  WideInt highest = 0;
};

IntegerRange integer_range(DType dtype);

/// Element `index` of a tensor of integers or bools.
WideInt load_integer(const HostTensor& tensor, int64_t index);

/// Keeps as many low bits as the tensor's type has.
void store_integer(HostTensor& tensor, int64_t index, WideInt value);

/// Of rank 0. `dtype` can hold `value`, except that floats round.
HostTensor scalar_tensor(DType dtype, double value);

}  // namespace ipusim
