#pragma once

#include <cstdint>

#include "support/tensor.h"

namespace ipusim {

/// The first element of a tensor in device storage, as a word of vertex state. An f16 is in both
/// halves.
inline uint32_t scalar_word(const HostTensor& stored) {
  if (stored.type.dtype == DType::F16) return stored.as<uint16_t>()[0] * 0x1'0001U;
  return stored.as<uint32_t>()[0];
}

}  // namespace ipusim
