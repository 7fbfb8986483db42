// Conversions between formats, and random numbers.
#include <algorithm>
#include <cmath>
#include <limits>

#include "isa/table/table_builder.h"

namespace ipusim::table {
namespace {

using enum OperandKind;

float to_integral(float value, uint32_t mode) {
  const float x = flushed(value);
  switch (static_cast<Rounding>(mode)) {
    case Rounding::NearestEven:
      return std::nearbyint(x);
    case Rounding::Up:
      return std::ceil(x);
    case Rounding::Down:
      return std::floor(x);
    case Rounding::ToZero:
      return std::trunc(x);
    case Rounding::NearestAway:
      break;
  }
  return std::round(x);
}

template <typename Integer>
Integer to_integer(FloatUnit& fp, float x) {
  using Limits = std::numeric_limits<Integer>;
  const double rounded = to_integral(x, (fp.control & kFpRoundingMask) >> kFpRoundingShift);
  const double result =
      std::isnan(x) ? 0 : std::clamp<double>(rounded, Limits::min(), Limits::max());
  if (result != rounded) fp.signal(kFpInvalid);
  return static_cast<Integer>(result);
}

template <typename Integer>
float from_integer(FloatUnit&, Integer x) {
  return static_cast<float>(x);
}

float widen_low(FloatUnit&, Halves<2> x) { return canonical(half_to_float(x[0])); }

Floats<2> widen(FloatUnit&, Halves<2> x) {
  return {canonical(half_to_float(x[0])), canonical(half_to_float(x[1]))};
}

template <size_t N>
Halves<N> narrow(FloatUnit& fp, Floats<N> x) {
  return fp.narrow(x, Infinity::Keep);
}

Halves<2> narrow_twice(FloatUnit& fp, Floats<1> x) {
  const uint16_t half = narrow(fp, x)[0];
  return {half, half};
}

Floats<2> symmetric_uniform(FloatUnit&, std::array<uint32_t, 2> x) {
  const auto centre = [](uint32_t bits) { return round_to_f32((bits + 0.5) * 0x1p-32 - 0.5); };
  return {centre(x[0]), centre(x[1])};
}

float roughly_normal(uint64_t random) {
  constexpr int kFields = 12;
  int sum = 0;
  for (int field = 0; field < kFields; ++field) sum += static_cast<int>(random >> (5 * field) & 31);
  return (static_cast<float>(sum) - kFields * 15.5F) / 32;
}

/// The operand kinds follow from the sizes of F's types.
template <auto F>
struct Unary;

template <typename To, typename From, To (*F)(FloatUnit&, From)>
struct Unary<F> {
  static void add(TableBuilder& table, const char* mnemonic, uint32_t opcode,
                  std::string_view doc) {
    table.add(mnemonic, opcode, {out(kAuxKind<To>), in(kAuxKind<From>, "x")}, doc,
              [](Context& c, Operands o) { c.a.set(o[0], F(c.fp, c.a.get<From>(o[1]))); });
  }
};

void add_random(TableBuilder& table) {
  table.add("urand32", 0x540, {out(Aux)}, "The low 32 bits of the generator's next output.",
            [](Context& c, Operands o) { c.a.set(o[0], static_cast<uint32_t>(c.fp.prng.next())); });
  table.add("urand64", 0x541, {out(AuxPair)}, "The generator's next output.",
            [](Context& c, Operands o) { c.a.set(o[0], c.fp.prng.next()); });
  Unary<symmetric_uniform>::add(table, "f32v2sufromui", 0x542,
                                "(x + 1/2) / 2^32 - 1/2 for unsigned x: uniform, and never 0.");
  table.add("f32v2grand", 0x543, {out(AuxPair)},
            "Roughly normal. Each lane is (s - 186) / 32, where s sums the twelve lowest 5-bit "
            "fields of one output of the generator.",
            [](Context& c, Operands o) {
              c.a.set(o[0], Floats<2>{roughly_normal(c.fp.prng.next()),
                                      roughly_normal(c.fp.prng.next())});
            });
}

}  // namespace

void add_conversion_rows(TableBuilder& table) {
  Unary<widen_low>::add(table, "f16tof32", 0x520, "Widens the low half.");
  Unary<widen>::add(table, "f16v2tof32", 0x521, "Widens.");
  Unary<narrow_twice>::add(table, "f32tof16", 0x522, "Narrows into both halves.");
  Unary<narrow<2>>::add(table, "f32v2tof16", 0x523, "Narrows.");
  Unary<narrow<4>>::add(table, "f32v4tof16", 0x524, "Narrows.");
  Unary<from_integer<int32_t>>::add(table, "f32fromi32", 0x525, "From a signed integer.");
  Unary<from_integer<uint32_t>>::add(table, "f32fromui32", 0x526, "From an unsigned integer.");
  Unary<to_integer<int32_t>>::add(table, "f32toi32", 0x527,
                                  "To a signed integer, by FP_CTL's mode. Saturates; NaN gives 0.");
  Unary<to_integer<uint32_t>>::add(
      table, "f32toui32", 0x528,
      "To an unsigned integer, by FP_CTL's mode. Saturates; NaN gives 0.");
  table.add("f32int", 0x529, {out(Aux), in(Aux, "x"), immediate("mode", 0, 4)},
            "Rounds to a whole f32: 0 nearest even, 1 up, 2 down, 3 towards zero, 4 nearest away.",
            [](Context& c, Operands o) {
              c.a.set(o[0], canonical(to_integral(c.a.get<float>(o[1]), o[2])));
            });
  add_random(table);
}

}  // namespace ipusim::table
