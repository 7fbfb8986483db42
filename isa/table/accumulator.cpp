// Instructions that work on a worker's accumulators: multiply-adds, AMP and SLIC.
// W[u] and S[u] are unit u's working and staging values.
#include <algorithm>
#include <bit>

#include "isa/table/table_builder.h"

namespace ipusim::table {
namespace {

using enum OperandKind;

constexpr int kF16Phases = 4;
constexpr int kF32Phases = 8;

float product(float x, float y) { return round_to_f32(double{flushed(x)} * flushed(y)); }
float sum(float x, float y) { return round_to_f32(double{x} + y); }
void accumulate(float& total, float x) { total = sum(total, x); }

/// Products of halves are exact, and so far from f32's limits that their sums need no flushing.
float dot(const Floats<4>& x, uint64_t weights) {
  const Floats<4> w = widened(std::bit_cast<Halves<4>>(weights));
  return ((x[0] * w[0] + x[1] * w[1]) + x[2] * w[2]) + x[3] * w[3];
}

// Values enter and leave the accumulators as f32 or f16.

template <size_t N>
Floats<N> entering(Floats<N> values) {
  for (float& value : values) value = flushed(value);
  return values;
}

template <size_t N>
Floats<N> entering(const Halves<N>& values) {
  return widened(values);
}

template <typename Vector, size_t N>
Vector leaving(Context& c, Floats<N> values) {
  if constexpr (std::is_same_v<Vector, Halves<N>>) {
    return c.fp.narrow(values, Infinity::Overflow);
  } else {
    for (float& value : values) value = canonical(value);
    return values;
  }
}

Floats<2> first_two(Context& c) {
  return leaving<Floats<2>>(c, Floats<2>{c.accumulators.working[0], c.accumulators.working[1]});
}

template <size_t N>
void multiply_add(Context& c, Operands o) {
  const auto x = c.a.get<Floats<N>>(o[0]);
  const auto y = c.a.get<Floats<N>>(o[1]);
  for (size_t u = 0; u < N; ++u) accumulate(c.accumulators.working[u], product(x[u], y[u]));
}

void multiply_add_pairs(Context& c, Operands o) {
  const Floats<4> x = widened(c.a.get<Halves<4>>(o[0]));
  const Floats<4> y = widened(c.a.get<Halves<4>>(o[1]));
  accumulate(c.accumulators.working[0], x[0] * y[0] + x[1] * y[1]);
  accumulate(c.accumulators.working[1], x[2] * y[2] + x[3] * y[3]);
}

template <typename Vector>
void add_lanes(Context& c, Operands o) {
  const auto x = entering(c.a.get<Vector>(o[0]));
  for (size_t u = 0; u < x.size(); ++u) accumulate(c.accumulators.working[u], x[u]);
}

/// Returns W[0] and W[1], and moves the first set's sums down by two to make room for `input`.
Floats<2> shift_chain(Context& c, const Floats<2>& input) {
  const Floats<2> result = first_two(c);
  auto& working = c.accumulators.working;
  std::copy_n(working.begin() + 2, kAmpUnitsPerSet - 2, working.begin());
  std::ranges::copy(entering(input), working.begin() + kAmpUnitsPerSet - 2);
  return result;
}

void scale_and_add(Context& c, Operands o) {
  const Floats<2> previous = first_two(c);
  const auto x = c.a.get<Floats<2>>(o[1]);
  const auto y = entering(c.a.get<Floats<2>>(o[2]));
  for (int u = 0; u < 2; ++u) c.accumulators.working[u] = sum(product(c.tas, x[u]), y[u]);
  c.a.set(o[0], previous);
}

void add_f16_products(Context& c, int units, const Halves<4>& input, int word) {
  const Floats<4> x = widened(input);
  for (int u = 0; u < units; ++u) {
    accumulate(c.accumulators.working[u], dot(x, c.weights->words[kWeightWordsPerUnit * u + word]));
  }
}

void add_f32_products(Context& c, int units, float input, int phase) {
  for (int u = 0; u < units; ++u) {
    const auto w = std::bit_cast<Floats<2>>(c.weights->words[kWeightWordsPerUnit * u + phase / 2]);
    accumulate(c.accumulators.working[u], product(input, w[phase % 2]));
  }
}

void begin_round(Context& c, int units) {
  auto& [working, staging] = c.accumulators;
  std::swap_ranges(working.begin(), working.begin() + units, staging.begin());
}

/// Trades the partials operand for the staging values of units 2n and 2n + 1, in each set that
/// the operand has lanes for.
template <typename Partials>
void trade_partials(Context& c, Operands o, int n) {
  auto values = entering(c.a.get<Partials>(o[2]));
  for (int lane = 0; lane < std::ssize(values); ++lane) {
    const int unit = 2 * n + lane % 2 + kAmpUnitsPerSet * (lane / 2);
    std::swap(values[lane], c.accumulators.staging[unit]);
  }
  c.a.set(o[0], leaving<Partials>(c, values));
}

template <typename Partials, int Units>
void f16_amp(Context& c, Operands o) {
  const int phase = o[3];
  const auto input = c.a.get<Halves<4>>(o[1]);
  if (phase == 0) begin_round(c, Units);
  trade_partials<Partials>(c, o, phase);
  add_f16_products(c, Units, input, phase);
}

template <int Units>
void f32_amp(Context& c, Operands o) {
  constexpr int kPhasesPerTrade = 2 * kF32Phases / Units;
  const int phase = o[3];
  const auto input = c.a.get<float>(o[1]);
  if (phase == 0) begin_round(c, Units);
  if (phase % kPhasesPerTrade == 0) trade_partials<Floats<2>>(c, o, phase / kPhasesPerTrade);
  add_f32_products(c, Units, input, phase);
}

void slide_window(Context& c, Operands o) {
  const auto input = c.a.get<Halves<4>>(o[1]);
  c.a.set(o[0], shift_chain(c, c.a.get<Floats<2>>(o[2])));
  add_f16_products(c, kAmpUnitsPerSet, input, o[3]);
}

void add_matrix_products(TableBuilder& table) {
  constexpr RowTraits kOneSet{.effects = {.uses_accumulators = true, .reads_weights = true}};
  constexpr RowTraits kBothSets{.amp_units = kMaxAmpUnits, .effects = kOneSet.effects};
  const OperandSpec halves = in(AuxPair, "input");
  const OperandSpec single = in(Aux, "input");
  const OperandSpec partials = in(AuxPair, "partials");
  const OperandSpec f16_phase = immediate("phase", 0, kF16Phases - 1);
  const OperandSpec f32_phase = immediate("phase", 0, kF32Phases - 1);
  table.add("f16v4sisoamp", 0x580, {out(AuxPair), halves, partials, f16_phase},
            "AMP on 8 units. Phase p trades the f32 partials of units 2p and 2p+1.",
            f16_amp<Floats<2>, kAmpUnitsPerSet>, kOneSet);
  table.add("f16v4hihoamp", 0x581, {out(Aux), halves, in(Aux, "partials"), f16_phase},
            "AMP on 8 units. Phase p trades the f16 partials of units 2p and 2p+1.",
            f16_amp<Halves<2>, kAmpUnitsPerSet>, kOneSet);
  table.add("f16v4hihov4amp", 0x582, {out(AuxPair), halves, partials, f16_phase},
            "AMP on 16 units. Phase p trades the f16 partials of units 2p, 2p+1, 8+2p and 9+2p.",
            f16_amp<Halves<4>, kMaxAmpUnits>, kBothSets);
  table.add("f32sisoamp", 0x583, {in_out(AuxPair, "dst"), single, partials, f32_phase},
            "AMP on 8 units. An even phase p trades the f32 partials of units p and p+1; an odd "
            "one leaves dst alone.",
            f32_amp<kAmpUnitsPerSet>, kOneSet);
  table.add("f32sisov2amp", 0x584, {out(AuxPair), single, partials, f32_phase},
            "AMP on 16 units. Phase p trades the f32 partials of units 2p and 2p+1.",
            f32_amp<kMaxAmpUnits>, kBothSets);
  table.add("f16v4sisoslic", 0x588, {out(AuxPair), halves, partials, immediate("word", 0, 1)},
            "A 1x4 sliding window: as `f32v2gina` with the partials, then each unit u below 8 adds "
            "the input's dot product with CWEI[4u + word].",
            slide_window, kOneSet);
}

}  // namespace

void add_accumulator_rows(TableBuilder& table) {
  constexpr RowTraits kSums{.effects = {.uses_accumulators = true}};
  const OperandSpec x = in(AuxPair, "x");
  const OperandSpec y = in(AuxPair, "y");
  table.add("f32mac", 0x560, {in(Aux, "x"), in(Aux, "y")}, "W[0] += x * y.", multiply_add<1>,
            kSums);
  table.add("f32v2mac", 0x561, {x, y}, "W[i] += x[i] * y[i].", multiply_add<2>, kSums);
  table.add("f16v4cmac", 0x562, {x, y}, "W[i] += x[2i] * y[2i] + x[2i+1] * y[2i+1].",
            multiply_add_pairs, kSums);
  table.add("f16v4acc", 0x563, {x}, "W[i] += x[i].", add_lanes<Halves<4>>, kSums);
  table.add("f16v8acc", 0x564, {in(AuxQuad, "x")}, "W[i] += x[i].", add_lanes<Halves<8>>, kSums);
  table.add("f32v4acc", 0x565, {in(AuxQuad, "x")}, "W[i] += x[i].", add_lanes<Floats<4>>, kSums);
  table.add(
      "f32v2gina", 0x566, {out(AuxPair), x, immediate("flags", 0, 0)},
      "Gives W[0] and W[1], moves W[2..7] down by two, and puts x in W[6] and W[7].",
      [](Context& c, Operands o) { c.a.set(o[0], shift_chain(c, c.a.get<Floats<2>>(o[1]))); },
      kSums);
  table.add("f32v2axpy", 0x567, {out(AuxPair), x, y},
            "Gives W[0] and W[1], then sets W[i] = TAS * x[i] + y[i].", scale_and_add, kSums);
  add_matrix_products(table);
}

}  // namespace ipusim::table
