// What the AVX2 and AVX-512 routines share. Only marked functions use those instructions, so the
// rest of the program runs on any x86-64.
#pragma once

#if defined(__x86_64__)

#include <immintrin.h>

#include "isa/machine/context.h"
#include "sim/core/fast/vector_routines.h"

#define IPUSIM_AVX2 [[gnu::target("avx2,fma,f16c")]]
#define IPUSIM_AVX512 [[gnu::target("avx512f,avx2,fma,f16c")]]

namespace ipusim::avx512 {

AmpRoundsRoutine amp_rounds(AmpForm form);

}  // namespace ipusim::avx512

namespace ipusim::avx2 {

AmpRoundsRoutine amp_rounds(AmpForm form);

/// Null unless it is an AMP instruction.
Semantics amp_issue(const DecodedInstruction& instruction);

IPUSIM_AVX2 void unpack_weights(Weights& weights, Weights::Format format);

inline const auto& unpacked_weights(Context& context, Weights::Format format) {
  Weights& weights = *context.weights;
  if (weights.unpacked_as != format) [[unlikely]] {
    unpack_weights(weights, format);
  }
  return weights.by_input;
}

/// Stores the working sums as f16v4hihov4amp gives them, when one is a NaN or overflows.
void store_special_halves(Context& context, std::byte* results);

IPUSIM_AVX2 inline __m256 canonical(__m256 values) {
  const __m256 nan = _mm256_castsi256_ps(_mm256_set1_epi32(kFloatNan));
  return _mm256_blendv_ps(values, nan, _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
}

IPUSIM_AVX2 inline __m256 flushed(__m256 values) {
  // The host compares a denormal as equal to zero.
  const __m256 is_zero = _mm256_cmp_ps(values, _mm256_setzero_ps(), _CMP_EQ_OQ);
  return _mm256_andnot_ps(_mm256_andnot_ps(_mm256_set1_ps(-0.0F), is_zero), values);
}

IPUSIM_AVX2 inline __m256i load_bits(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}

IPUSIM_AVX2 inline __m256 load_floats(const void* from) {
  return _mm256_loadu_ps(static_cast<const float*>(from));
}

IPUSIM_AVX2 inline __m256 load_halves(const void* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(from)));
}

// The 16 halves of a round of f16v4hihov4amp, between memory's order and the units'.

IPUSIM_AVX2 inline __m256i load_in_unit_order(const std::byte* partials) {
  return _mm256_permutevar8x32_epi32(load_bits(partials),
                                     _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
}

IPUSIM_AVX2 inline void store_in_channel_order(std::byte* results, __m256i halves) {
  const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(results),
                      _mm256_permutevar8x32_epi32(halves, order));
}

/// Sign aside, whether any half is an infinity or a NaN.
IPUSIM_AVX2 inline bool has_special_half(__m256i halves) {
  const __m256i exponent = _mm256_set1_epi16(kHalfInfinity);
  return _mm256_movemask_epi8(_mm256_cmpeq_epi16(_mm256_and_si256(halves, exponent), exponent)) !=
         0;
}

/// Keeps the compiler from turning broadcasts out of `array`, which are free, into shuffles.
template <typename Array>
void keep_in_memory(Array& array) {
  asm("" : "+m"(array));
}

}  // namespace ipusim::avx2

#endif
