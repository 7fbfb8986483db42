#pragma once

#include <cstdint>

namespace ipusim {

/// The host instructions that the fast engine may use. All levels give the same bits.
enum class VectorLevel : uint8_t { Portable, Avx2, Avx512 };

/// The highest that this processor has.
VectorLevel host_vector_level();

/// That, unless IPUSIM_VECTOR_LEVEL is `portable`, `avx2` or `avx512`. Throws Error for any
/// other value, and for a level that the processor lacks.
VectorLevel default_vector_level();

}  // namespace ipusim
