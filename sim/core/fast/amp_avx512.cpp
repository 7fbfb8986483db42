// Whole AMP rounds in 512-bit vectors.
#include "sim/core/fast/x86_routines.h"

#if defined(__x86_64__)

// GCC 12's own intrinsics read an undefined vector where no lane of it is used.
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"

namespace ipusim::avx512 {
namespace {

using avx2::keep_in_memory;
using avx2::load_bits;
using avx2::load_floats;
using Format = Weights::Format;

IPUSIM_AVX512 inline __m512 join(__m256 low, __m256 high) {
  const __m512d wide = _mm512_castpd256_pd512(_mm256_castps_pd(low));
  return _mm512_castpd_ps(_mm512_insertf64x4(wide, _mm256_castps_pd(high), 1));
}

IPUSIM_AVX512 inline __m256 high_half(__m512 values) {
  return _mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd(values), 1));
}

/// In halves, as single instructions read and write them.
IPUSIM_AVX512 inline __m512 load_units(const float* from) {
  return join(load_floats(from), load_floats(from + kAmpUnitsPerSet));
}

template <int Inputs>
IPUSIM_AVX512 inline void load_weights(Context& c, Format format, __m512 (&weights)[Inputs]) {
  const auto& by_input = avx2::unpacked_weights(c, format);
#pragma GCC unroll 16
  for (int i = 0; i < Inputs; ++i) weights[i] = _mm512_load_ps(by_input[i].data());
}

/// Eight units fill only half a vector, so each vector works on two phases.
IPUSIM_AVX512 void f16_siso_rounds(Context& c, std::span<const AmpRounds> spans) {
  const auto& by_input = avx2::unpacked_weights(c, Format::F16);
  __m512 weights[8];
  __m512i spread[8];
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) {
    const int input = i / 4 * 8 + i % 4;
    weights[i] = join(load_floats(by_input[input].data()), load_floats(by_input[input + 4].data()));
    const int64_t low = input * 0x1'0000'0001;
    const int64_t high = (input + 4) * 0x1'0000'0001;
    spread[i] = _mm512_set_epi64(high, high, high, high, low, low, low, low);
  }
  __m256 working = load_floats(c.accumulators.working.data());
  __m256 staging = load_floats(c.accumulators.staging.data());
  for (AmpRounds rounds : spans) {
    for (; rounds.count > 0; rounds.advance()) {
      const __m512 x = _mm512_cvtph_ps(load_bits(rounds.inputs));
      _mm256_storeu_ps(reinterpret_cast<float*>(rounds.results), avx2::canonical(working));
      working = staging;
#pragma GCC unroll 2
      for (int i = 0; i < 8; i += 4) {
        __m512 dots = _mm512_permutexvar_ps(spread[i], x) * weights[i];
#pragma GCC unroll 3
        for (int k = i + 1; k < i + 4; ++k) {
          dots = _mm512_fmadd_ps(_mm512_permutexvar_ps(spread[k], x), weights[k], dots);
        }
        working = (working + _mm512_castps512_ps256(dots)) + high_half(dots);
      }
      staging = load_floats(rounds.partials);
    }
  }
  _mm256_store_ps(c.accumulators.working.data(), working);
  _mm256_store_ps(c.accumulators.staging.data(), avx2::flushed(staging));
}

IPUSIM_AVX512 void f16_hiho_rounds(Context& c, std::span<const AmpRounds> spans) {
  __m512 weights[16];
  load_weights(c, Format::F16, weights);
  __m512 working = load_units(c.accumulators.working.data());
  __m512 staging = load_units(c.accumulators.staging.data());
  for (AmpRounds rounds : spans) {
    for (; rounds.count > 0; rounds.advance()) {
      alignas(64) float x[16];
      _mm512_store_ps(x, _mm512_cvtph_ps(load_bits(rounds.inputs)));
      keep_in_memory(x);
      const __m256i halves = _mm512_cvtps_ph(working, _MM_FROUND_TO_NEAREST_INT);
      avx2::store_in_channel_order(rounds.results, halves);
      if (avx2::has_special_half(halves)) [[unlikely]] {
        _mm512_store_ps(c.accumulators.working.data(), working);
        avx2::store_special_halves(c, rounds.results);
      }
      working = staging;
#pragma GCC unroll 4
      for (int i = 0; i < 16; i += 4) {
        __m512 dots = _mm512_set1_ps(x[i]) * weights[i];
#pragma GCC unroll 3
        for (int k = i + 1; k < i + 4; ++k) {
          dots = _mm512_fmadd_ps(_mm512_set1_ps(x[k]), weights[k], dots);
        }
        working += dots;
      }
      staging = _mm512_cvtph_ps(avx2::load_in_unit_order(rounds.partials));
    }
  }
  _mm512_store_ps(c.accumulators.working.data(), working);
  _mm512_store_ps(c.accumulators.staging.data(), staging);
}

IPUSIM_AVX512 void f32_siso_rounds(Context& c, std::span<const AmpRounds> spans) {
  __m512 weights[8];
  load_weights(c, Format::F32, weights);
  const __m512 nan = _mm512_castsi512_ps(_mm512_set1_epi32(kFloatNan));
  __m512 working = load_units(c.accumulators.working.data());
  __m512 staging = load_units(c.accumulators.staging.data());
  for (AmpRounds rounds : spans) {
    for (; rounds.count > 0; rounds.advance()) {
      const __mmask16 is_nan = _mm512_cmp_ps_mask(working, working, _CMP_UNORD_Q);
      _mm512_storeu_ps(rounds.results, _mm512_mask_mov_ps(working, is_nan, nan));
      working = staging;
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) {
        float x = 0;
        std::memcpy(&x, rounds.inputs + i * sizeof x, sizeof x);
        working += _mm512_set1_ps(x) * weights[i];
      }
      staging = _mm512_loadu_ps(rounds.partials);
    }
  }
  _mm512_store_ps(c.accumulators.working.data(), working);
  _mm256_store_ps(c.accumulators.staging.data(), avx2::flushed(_mm512_castps512_ps256(staging)));
  _mm256_store_ps(&c.accumulators.staging[kAmpUnitsPerSet], avx2::flushed(high_half(staging)));
}

}  // namespace

AmpRoundsRoutine amp_rounds(AmpForm form) {
  if (form == AmpForm::F16Siso) return f16_siso_rounds;
  return form == AmpForm::F16HihoV4 ? f16_hiho_rounds : f32_siso_rounds;
}

}  // namespace ipusim::avx512

#endif
