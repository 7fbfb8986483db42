// AMP with one vector for each set of eight units.
#include "sim/core/fast/x86_routines.h"

#if defined(__x86_64__)

#include <algorithm>
#include <array>
#include <utility>

namespace ipusim::avx2 {
namespace {

using Format = Weights::Format;
using WeightRow = std::array<float, kMaxAmpUnits>;

constexpr int kSet = kAmpUnitsPerSet;
constexpr uint32_t kRoundsAhead = 32;

/// Row u of `rows` becomes column `first_unit + u` of the eight rows at `to`.
IPUSIM_AVX2 inline void store_transposed(const __m256 (&rows)[kSet], WeightRow* to,
                                         int first_unit) {
  __m256 quads[kSet];
#pragma GCC unroll 2
  for (int i = 0; i < kSet; i += 4) {
    const __m256 low01 = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
    const __m256 high01 = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    const __m256 low23 = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
    const __m256 high23 = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
    quads[i] = _mm256_shuffle_ps(low01, low23, 0x44);
    quads[i + 1] = _mm256_shuffle_ps(low01, low23, 0xEE);
    quads[i + 2] = _mm256_shuffle_ps(high01, high23, 0x44);
    quads[i + 3] = _mm256_shuffle_ps(high01, high23, 0xEE);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    _mm256_store_ps(&to[i][first_unit], _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20));
    _mm256_store_ps(&to[i + 4][first_unit], _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31));
  }
}

/// Products of halves are exact, so fusing them into the additions changes no bit.
IPUSIM_AVX2 inline __m256 dot(const float* x, const WeightRow* w, int first_unit) {
  __m256 sum = _mm256_set1_ps(x[0]) * load_floats(&w[0][first_unit]);
#pragma GCC unroll 3
  for (int k = 1; k < 4; ++k) {
    sum = _mm256_fmadd_ps(_mm256_set1_ps(x[k]), load_floats(&w[k][first_unit]), sum);
  }
  return sum;
}

// Single instructions. The accumulators are always written whole, since the host stalls on a load
// that spans several recent stores.

template <int Units>
IPUSIM_AVX2 inline void begin_round(Accumulators& state) {
#pragma GCC unroll 2
  for (int unit = 0; unit < Units; unit += kSet) {
    const __m256 finished = load_floats(&state.working[unit]);
    _mm256_store_ps(&state.working[unit], load_floats(&state.staging[unit]));
    _mm256_store_ps(&state.staging[unit], finished);
  }
}

/// Trades staging values `Unit` and `Unit + 1` for those that fill `incoming`.
template <int Unit>
IPUSIM_AVX2 inline __m128 trade_pair(Accumulators& state, __m256 incoming) {
  float* set = &state.staging[Unit / kSet * kSet];
  const __m128i outgoing = _mm_loadu_si64(&state.staging[Unit]);
  _mm256_store_ps(set, _mm256_blend_ps(load_floats(set), incoming, 3 << Unit % kSet));
  return _mm_castsi128_ps(outgoing);
}

template <int Unit>
IPUSIM_AVX2 inline void trade_f32(Context& c, const OperandValues& o) {
  const __m256 incoming = _mm256_castsi256_ps(_mm256_set1_epi64x(c.a.get<int64_t>(o[2])));
  const __m128 outgoing = trade_pair<Unit>(c.accumulators, flushed(incoming));
  const __m128 result = _mm256_castps256_ps128(canonical(_mm256_castps128_ps256(outgoing)));
  c.a.set(o[0], _mm_cvtsi128_si64(_mm_castps_si128(result)));
}

template <int Unit, int Units>
IPUSIM_AVX2 inline void trade_f16(Context& c, const OperandValues& o) {
  constexpr size_t kLanes = Units / 4;
  __m128 outgoing[2] = {};
  outgoing[0] =
      trade_pair<Unit>(c.accumulators, _mm256_cvtph_ps(_mm_set1_epi32(c.a.get<int>(o[2]))));
  if constexpr (Units > kSet) {
    const __m256 incoming = _mm256_cvtph_ps(_mm_set1_epi32(c.a.get<int>(o[2] + 1)));
    outgoing[1] = trade_pair<Unit + kSet>(c.accumulators, incoming);
  }
  const __m128 sums = _mm_movelh_ps(outgoing[0], outgoing[1]);
  const __m128i halves = _mm_cvtps_ph(sums, _MM_FROUND_TO_NEAREST_INT);
  Halves<kLanes> result;
  std::memcpy(&result, &halves, sizeof result);
  if ((c.fp.control & kFpStochasticRounding) != 0 ||
      has_special_half(_mm256_zextsi128_si256(halves))) [[unlikely]] {
    Floats<kLanes> values;
    std::memcpy(&values, &sums, sizeof values);
    result = c.fp.narrow(values, Infinity::Overflow);
  }
  c.a.set(o[0], result);
}

template <int Units, bool HalfPartials>
struct F16Issue {
  template <int Phase>
  IPUSIM_AVX2 static void run(Context& c, const OperandValues& o) {
    const auto& weights = unpacked_weights(c, Format::F16);
    alignas(16) float x[4];
    _mm_store_ps(x, _mm_cvtph_ps(_mm_cvtsi64_si128(c.a.get<int64_t>(o[1]))));
    keep_in_memory(x);
    if (Phase == 0) begin_round<Units>(c.accumulators);
    if constexpr (HalfPartials) {
      trade_f16<2 * Phase, Units>(c, o);
    } else {
      trade_f32<2 * Phase>(c, o);
    }
#pragma GCC unroll 2
    for (int unit = 0; unit < Units; unit += kSet) {
      float* sums = &c.accumulators.working[unit];
      _mm256_store_ps(sums, load_floats(sums) + dot(x, &weights[4 * Phase], unit));
    }
  }
};

template <int Units>
struct F32Issue {
  template <int Phase>
  IPUSIM_AVX2 static void run(Context& c, const OperandValues& o) {
    const auto& weights = unpacked_weights(c, Format::F32);
    const __m256 x = _mm256_set1_ps(c.a.get<float>(o[1]));
    if (Phase == 0) begin_round<Units>(c.accumulators);
    if constexpr (Units > kSet || Phase % 2 == 0) trade_f32<Phase * Units / kSet>(c, o);
#pragma GCC unroll 2
    for (int unit = 0; unit < Units; unit += kSet) {
      float* sums = &c.accumulators.working[unit];
      _mm256_store_ps(sums, load_floats(sums) + x * load_floats(&weights[Phase][unit]));
    }
  }
};

template <typename Form, int... Phases>
Semantics for_phase(int phase, std::integer_sequence<int, Phases...>) {
  constexpr Semantics kByPhase[] = {Form::template run<Phases>...};
  return kByPhase[phase];
}

// Whole rounds.

IPUSIM_AVX2 inline void widen_inputs(const std::byte* inputs, float (&x)[16]) {
  _mm256_storeu_ps(x, load_halves(inputs));
  _mm256_storeu_ps(x + 8, load_halves(inputs + 16));
  keep_in_memory(x);
}

IPUSIM_AVX2 inline __m256 add_f16_round(__m256 sums, const float* x, const WeightRow* w, int unit) {
#pragma GCC unroll 4
  for (int i = 0; i < 16; i += 4) sums += dot(x + i, w + i, unit);
  return sums;
}

IPUSIM_AVX2 void f16_siso_rounds(Context& c, std::span<const AmpRounds> spans) {
  const WeightRow* weights = unpacked_weights(c, Format::F16).data();
  __m256 working = load_floats(c.accumulators.working.data());
  __m256 staging = load_floats(c.accumulators.staging.data());
  // The host runs out of loads before multipliers, so half the weights stay in registers.
  __m256 held[8];
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) held[i] = load_floats(weights[i].data());
  for (AmpRounds rounds : spans) {
    while (rounds.count > 0) {
      // Widening ahead takes a trip through memory out of each round's chain.
      float xs[kRoundsAhead][16];
      const uint32_t count = std::min(rounds.count, kRoundsAhead);
      AmpRounds ahead = rounds;
      for (uint32_t i = 0; i < count; ++i, ahead.advance()) widen_inputs(ahead.inputs, xs[i]);
      for (uint32_t i = 0; i < count; ++i, rounds.advance()) {
        __m256 dots[4];
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) {
#pragma GCC unroll 4
          for (int d = 0; d < 4; ++d) {
            const __m256 x = _mm256_set1_ps(xs[i][4 * d + k]);
            const __m256 w = d < 2 ? held[4 * d + k] : load_floats(weights[4 * d + k].data());
            dots[d] = k == 0 ? x * w : _mm256_fmadd_ps(x, w, dots[d]);
          }
          // Keeps the four chains interleaved, where the compiler would put them end to end.
          asm volatile("" : "+x"(dots[0]), "+x"(dots[1]), "+x"(dots[2]), "+x"(dots[3]));
        }
        _mm256_storeu_ps(reinterpret_cast<float*>(rounds.results), canonical(working));
        working = staging + dots[0] + dots[1] + dots[2] + dots[3];
        staging = load_floats(rounds.partials);
      }
    }
  }
  _mm256_store_ps(c.accumulators.working.data(), working);
  _mm256_store_ps(c.accumulators.staging.data(), flushed(staging));
}

IPUSIM_AVX2 void f16_hiho_rounds(Context& c, std::span<const AmpRounds> spans) {
  const WeightRow* weights = unpacked_weights(c, Format::F16).data();
  float* working = c.accumulators.working.data();
  float* staging = c.accumulators.staging.data();
  for (AmpRounds rounds : spans) {
    for (; rounds.count > 0; rounds.advance()) {
      float x[16];
      widen_inputs(rounds.inputs, x);
      const __m256i halves = _mm256_setr_m128i(
          _mm256_cvtps_ph(load_floats(working), _MM_FROUND_TO_NEAREST_INT),
          _mm256_cvtps_ph(load_floats(working + kSet), _MM_FROUND_TO_NEAREST_INT));
      store_in_channel_order(rounds.results, halves);
      if (has_special_half(halves)) [[unlikely]] {
        store_special_halves(c, rounds.results);
      }
      const __m256 low = add_f16_round(load_floats(staging), x, weights, 0);
      const __m256 high = add_f16_round(load_floats(staging + kSet), x, weights, kSet);
      _mm256_store_ps(working, low);
      _mm256_store_ps(working + kSet, high);
      const __m256i partials = load_in_unit_order(rounds.partials);
      _mm256_store_ps(staging, _mm256_cvtph_ps(_mm256_castsi256_si128(partials)));
      _mm256_store_ps(staging + kSet, _mm256_cvtph_ps(_mm256_extracti128_si256(partials, 1)));
    }
  }
}

IPUSIM_AVX2 void f32_siso_rounds(Context& c, std::span<const AmpRounds> spans) {
  const WeightRow* weights = unpacked_weights(c, Format::F32).data();
  auto& [working, staging] = c.accumulators;
  for (AmpRounds rounds : spans) {
    for (; rounds.count > 0; rounds.advance()) {
      const auto* x = reinterpret_cast<const float*>(rounds.inputs);
#pragma GCC unroll 2
      for (int unit = 0; unit < kMaxAmpUnits; unit += kSet) {
        __m256 sums = load_floats(&staging[unit]);
#pragma GCC unroll 8
        for (int i = 0; i < 8; ++i)
          sums += _mm256_broadcast_ss(x + i) * load_floats(&weights[i][unit]);
        _mm256_storeu_ps(reinterpret_cast<float*>(rounds.results) + unit,
                         canonical(load_floats(&working[unit])));
        _mm256_store_ps(&working[unit], sums);
        _mm256_store_ps(&staging[unit],
                        flushed(load_floats(rounds.partials + unit * sizeof(float))));
      }
    }
  }
}

}  // namespace

IPUSIM_AVX2 void unpack_weights(Weights& weights, Format format) {
  const int blocks = format == Format::F16 ? 2 : 1;
  for (int first_unit = 0; first_unit < kMaxAmpUnits; first_unit += kSet) {
    for (int block = 0; block < blocks; ++block) {
      __m256 rows[kSet];
#pragma GCC unroll 8
      for (int u = 0; u < kSet; ++u) {
        const uint64_t* words = &weights.words[(first_unit + u) * kWeightWordsPerUnit + 2 * block];
        rows[u] = format == Format::F16 ? load_halves(words) : load_floats(words);
      }
      store_transposed(rows, &weights.by_input[block * kSet], first_unit);
    }
  }
  weights.unpacked_as = format;
}

void store_special_halves(Context& context, std::byte* results) {
  Halves<kMaxAmpUnits> halves;
  for (int channel = 0; channel < kMaxAmpUnits; ++channel) {
    const Floats<1> sum = {context.accumulators.working[hihov4_unit(channel)]};
    halves[channel] = context.fp.narrow(sum, Infinity::Overflow)[0];
  }
  std::memcpy(results, &halves, sizeof halves);
}

Semantics amp_issue(const DecodedInstruction& instruction) {
  constexpr std::make_integer_sequence<int, 4> kF16Phases;
  constexpr std::make_integer_sequence<int, 8> kF32Phases;
  const std::string_view name = instruction.row->mnemonic;
  const int phase = instruction.operands[3];
  if (name == "f16v4sisoamp") return for_phase<F16Issue<8, false>>(phase, kF16Phases);
  if (name == "f16v4hihoamp") return for_phase<F16Issue<8, true>>(phase, kF16Phases);
  if (name == "f16v4hihov4amp") return for_phase<F16Issue<16, true>>(phase, kF16Phases);
  if (name == "f32sisoamp") return for_phase<F32Issue<8>>(phase, kF32Phases);
  if (name == "f32sisov2amp") return for_phase<F32Issue<16>>(phase, kF32Phases);
  return nullptr;
}

AmpRoundsRoutine amp_rounds(AmpForm form) {
  if (form == AmpForm::F16Siso) return f16_siso_rounds;
  return form == AmpForm::F16HihoV4 ? f16_hiho_rounds : f32_siso_rounds;
}

}  // namespace ipusim::avx2

#endif
