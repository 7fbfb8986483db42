// Float arithmetic, comparisons and functions, lane by lane.
#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <string>

#include "isa/machine/transcendentals.h"
#include "isa/table/table_builder.h"

namespace ipusim::table {
namespace {

using enum OperandKind;

// An operation gives one lane's bits, in either format, from two lanes.

template <typename Operator>
struct Arithmetic {
  static float apply(FloatUnit& fp, float x, float y) {
    return fp.f32_result(Operator()(double{flushed(x)}, double{flushed(y)}), x, y);
  }
  static uint16_t apply(FloatUnit& fp, uint16_t x, uint16_t y) {
    const float wide_x = half_to_float(x);
    const float wide_y = half_to_float(y);
    return fp.f16_result(Operator()(wide_x, wide_y), wide_x, wide_y);
  }
};

template <typename Relation>
struct Comparison {
  static uint32_t apply(FloatUnit&, float x, float y) {
    return Relation()(flushed(x), flushed(y)) ? ~0U : 0;
  }
  static uint16_t apply(FloatUnit&, uint16_t x, uint16_t y) {
    return Relation()(half_to_float(x), half_to_float(y)) ? 0xFFFF : 0;
  }
};

template <bool Largest>
struct Extreme {
  /// Compares integer keys, so that the host has no branch on the data to guess.
  template <typename Bits>
  static Bits pick(Bits x, Bits y, Bits infinity, Bits nan) {
    constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
    const auto is_nan = [&](Bits bits) { return (bits & ~kSign) > infinity; };
    if (is_nan(x) || is_nan(y)) [[unlikely]] {
      return !is_nan(x) ? x : is_nan(y) ? nan : y;
    }
    const auto flip_if_negative = [](int32_t bits) { return bits ^ ((bits >> 31) & (kSign - 1)); };
    const int32_t key_x = flip_if_negative(static_cast<std::make_signed_t<Bits>>(x));
    const int32_t key_y = flip_if_negative(static_cast<std::make_signed_t<Bits>>(y));
    return flip_if_negative(Largest ? std::max(key_x, key_y) : std::min(key_x, key_y));
  }
  static uint32_t apply(FloatUnit&, float x, float y) {
    return pick(std::bit_cast<uint32_t>(flushed(x)), std::bit_cast<uint32_t>(flushed(y)),
                kFloatInfinity, kFloatNan);
  }
  static uint16_t apply(FloatUnit&, uint16_t x, uint16_t y) {
    return pick(x, y, kHalfInfinity, kHalfNan);
  }
};

template <typename Operation, typename Vector, bool Broadcast>
void lanewise(Context& c, Operands o) {
  using Lane = typename Vector::value_type;
  constexpr size_t kLanes = std::tuple_size_v<Vector>;
  const auto x = c.a.get<std::array<Lane, Broadcast ? 1 : kLanes>>(o[1]);
  const auto y = c.a.get<Vector>(o[2]);
  std::array<decltype(Operation::apply(c.fp, Lane(), Lane())), kLanes> result;
#pragma GCC unroll 4
  for (size_t lane = 0; lane < kLanes; ++lane) {
    result[lane] = Operation::apply(c.fp, x[Broadcast ? 0 : lane], y[lane]);
  }
  c.a.set(o[0], result);
}

template <typename Operation, typename Vector, OperandKind First = kAuxKind<Vector>>
void add_form(TableBuilder& table, const std::string& mnemonic, uint32_t opcode,
              std::string_view doc, RowTraits traits = {}) {
  constexpr OperandKind kKind = kAuxKind<Vector>;
  table.add(mnemonic, opcode, {out(kKind), in(First, "x"), in(kKind, "y")}, doc,
            lanewise<Operation, Vector, First != kKind>, traits);
}

/// One row for each format, with opcodes counting from `opcode`.
template <typename Operation>
void add_formats(TableBuilder& table, const std::string& name, uint32_t opcode,
                 std::string_view doc) {
  add_form<Operation, Floats<1>>(table, "f32" + name, opcode, doc);
  add_form<Operation, Floats<2>>(table, "f32v2" + name, opcode + 1, doc);
  add_form<Operation, Halves<2>>(table, "f16v2" + name, opcode + 2, doc);
  add_form<Operation, Halves<4>>(table, "f16v4" + name, opcode + 3, doc);
}

/// Those, and the forms that broadcast x.
template <typename Operation>
void add_all_forms(TableBuilder& table, const std::string& name, uint32_t opcode,
                   std::string_view doc) {
  add_formats<Operation>(table, name, opcode, doc);
  add_form<Operation, Floats<2>, AuxBroadcast>(table, "f32v2" + name, opcode + 4, doc);
  add_form<Operation, Halves<2>, AuxBroadcastLow>(table, "f16v2" + name, opcode + 5, doc);
  add_form<Operation, Halves<4>, AuxBroadcastLow>(table, "f16v4" + name, opcode + 6, doc);
}

template <double (*F)(double)>
void add_function(TableBuilder& table, const char* mnemonic, uint32_t opcode, uint8_t slots,
                  std::string_view doc) {
  const Semantics evaluate = [](Context& c, Operands o) {
    const auto x = c.a.get<float>(o[1]);
    c.a.set(o[0], c.fp.f32_result(F(flushed(x)), x));
  };
  table.add(mnemonic, opcode, {out(Aux), in(Aux, "x")}, doc, evaluate, {.slots = slots});
}

double reciprocal(double x) { return 1 / x; }
double square_root(double x) { return std::sqrt(x); }

}  // namespace

void add_float_rows(TableBuilder& table) {
  using namespace std;
  add_all_forms<Arithmetic<plus<>>>(table, "add", 0x420, "x + y.");
  add_all_forms<Arithmetic<minus<>>>(table, "sub", 0x430, "x - y.");
  add_all_forms<Arithmetic<multiplies<>>>(table, "mul", 0x440, "x * y.");
  add_formats<Extreme<false>>(table, "min", 0x450, "The smaller. A NaN loses, and -0 < +0.");
  add_formats<Extreme<true>>(table, "max", 0x458, "The larger. A NaN loses, and -0 < +0.");
  add_all_forms<Comparison<equal_to<>>>(table, "cmpeq", 0x460, "All ones if x = y, else 0.");
  add_all_forms<Comparison<not_equal_to<>>>(table, "cmpne", 0x470, "0 if x = y, else all ones.");
  add_all_forms<Comparison<less<>>>(table, "cmplt", 0x480, "All ones if x < y, else 0.");
  add_all_forms<Comparison<less_equal<>>>(table, "cmple", 0x490, "All ones if x <= y, else 0.");
  add_all_forms<Comparison<greater<>>>(table, "cmpgt", 0x4A0, "All ones if x > y, else 0.");
  add_all_forms<Comparison<greater_equal<>>>(table, "cmpge", 0x4B0, "All ones if x >= y, else 0.");

  add_form<Arithmetic<divides<>>, Floats<1>>(table, "f32div", 0x500, "x / y.", {.slots = 3});
  add_function<reciprocal>(table, "f32oox", 0x501, 3, "1 / x.");
  add_function<square_root>(table, "f32sqrt", 0x502, 5, "The square root.");
  add_function<accurate_inverse_sqrt>(table, "f32oorx", 0x503, 4, "1 / sqrt(x).");
  add_function<accurate_exp>(table, "f32exp", 0x504, 3, "e to the x.");
  add_function<accurate_ln>(table, "f32ln", 0x505, 6, "The natural logarithm.");
  add_function<accurate_tanh>(table, "f32tanh", 0x506, 5, "The hyperbolic tangent.");
  add_function<accurate_sigmoid>(table, "f32sigm", 0x507, 5, "1 / (1 + exp(-x)).");
}

}  // namespace ipusim::table
