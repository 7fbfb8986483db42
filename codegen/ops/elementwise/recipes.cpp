#include "codegen/ops/elementwise/recipes.h"

#include <algorithm>
#include <bit>
#include <string>
#include <variant>

#include "graph/elementwise_table.h"
#include "isa/csr.h"
#include "support/error.h"

namespace ipusim::elementwise {
namespace {

/// One part of one op.
struct Site {
  LoopBody& loop;
  const Expression& expression;
  const Term& term;
  int lane;
  const PartOf& part_of;

  DType operand_type() const { return expression[term.operands.back()].dtype; }
  bool is_zero(int index) const {
    return expression[term.operands[index]].kind == Term::Kind::Zero;
  }
  /// The part of an operand that holds this part's lane `offset`.
  Argument operand(int index, int offset = 0) const {
    return part_of(term.operands[index], lane + offset);
  }
  std::vector<Argument> operands() const {
    std::vector<Argument> parts;
    for (const int32_t operand : term.operands) parts.push_back(part_of(operand, lane));
    return parts;
  }
  /// A vector instruction for the operands' float type.
  Argument vector(const char* name, Argument x, Argument y) const {
    return loop.pair((operand_type() == DType::F16 ? "f16v4" : "f32v2") + std::string(name),
                     {x, y});
  }
};

// Casts. The expression goes through f32 between f16 and the integers.

/// From one f32 in half a pair, towards zero.
Argument f32_to_integer(LoopBody& loop, Argument x, DType dtype) {
  const Argument whole = loop.temporary(OperandKind::AuxPair).half(0);
  loop.write("f32int", whole, {x, static_cast<int>(Rounding::ToZero)});
  loop.write(dtype == DType::I32 ? "f32toi32" : "f32toui32", whole, {whole});
  return loop.word("atom", {whole});
}

Argument narrow_to_f16(const Site& s) {
  const Argument result = s.loop.temporary(OperandKind::AuxPair);
  for (int i = 0; i < 2; ++i) s.loop.write("f32v2tof16", result.half(i), {s.operand(0, 2 * i)});
  return result;
}

Argument integers_to_f32(const Site& s) {
  const char* mnemonic = s.operand_type() == DType::I32 ? "f32fromi32" : "f32fromui32";
  const Argument result = s.loop.temporary(OperandKind::AuxPair);
  for (int i = 0; i < 2; ++i) s.loop.move_to_aux(result.half(i), s.operand(0, i));
  for (int i = 0; i < 2; ++i) s.loop.write(mnemonic, result.half(i), {result.half(i)});
  return result;
}

Argument cast_f16(const Site& s) {
  return s.loop.pair("f16v2tof32", {s.operand(0).half(s.lane / 2 % 2)});
}

Argument cast_f32(const Site& s) {
  if (s.term.dtype == DType::F16) return narrow_to_f16(s);
  const Argument x = s.operand(0).half(s.lane % 2);
  if (s.term.dtype == DType::Bool) {
    // By its bits, because a comparison would take a denormal for zero.
    const Argument magnitude = s.loop.word("shl", {s.loop.word("atom", {x}), 1});
    return s.loop.word("cmpne", {magnitude, 0});
  }
  return f32_to_integer(s.loop, x, s.term.dtype);
}

Argument cast_word(const Site& s) {
  if (s.term.dtype == DType::F32) return integers_to_f32(s);
  return s.term.dtype == DType::Bool ? s.loop.word("cmpne", {s.operand(0), 0}) : s.operand(0);
}

Argument bits_of_float(const Site& s) {
  const int lanes_per_word = lanes_per_part(s.operand_type()) / 2;
  const Argument word = s.loop.word("atom", {s.operand(0).half(s.lane / lanes_per_word % 2)});
  if (s.term.dtype != DType::Bool) return word;
  return s.lane % 2 == 0 ? s.loop.word("and", {word, 1}) : s.loop.word("shr", {word, 31});
}

Argument bits_to_float(const Site& s) {
  const auto lane = [&](int offset) {
    const Argument x = s.operand(0, offset);
    return s.operand_type() == DType::Bool ? s.loop.word("sub", {kZero, x}) : x;
  };
  const Argument result = s.loop.temporary(OperandKind::AuxPair);
  for (int i = 0; i < 2; ++i) {
    const bool halves = s.term.dtype == DType::F16;
    s.loop.move_to_aux(
        result.half(i),
        halves ? s.loop.word("sort4x16lo", {lane(2 * i), lane(2 * i + 1)}) : lane(i));
  }
  return result;
}

// Floats.

/// The hardware gives a NaN only if both operands are one, so each takes on the other's.
Argument float_extreme(const Site& s) {
  const char* name = s.term.op == ElementwiseOp::Max ? "max" : "min";
  const Argument x = s.operand(0);
  const Argument y = s.operand(1);
  const auto nan_or_zero = [&](Argument value) { return s.vector("cmpne", value, value); };
  if (s.is_zero(1)) return s.vector(name, x, nan_or_zero(x));
  const Argument y_or_nan = s.loop.pair("or64", {y, nan_or_zero(x)});
  return s.vector(name, s.loop.pair("or64", {x, nan_or_zero(y)}), y_or_nan);
}

Argument sign_bits(const Site& s) {
  return s.loop.literal(s.term.dtype == DType::F16 ? 0x8000'8000 : 0x8000'0000);
}

Argument float_abs(const Site& s) { return s.loop.pair("andc64", {s.operand(0), sign_bits(s)}); }

/// By its bits, because f16 arithmetic would saturate an infinity. This pipe has no xor.
Argument float_neg(const Site& s) {
  const Argument flipped = s.loop.pair("andc64", {sign_bits(s), s.operand(0)});
  return s.loop.pair("or64", {float_abs(s), flipped});
}

Argument float_where(const Site& s) {
  const auto masked = [&](const char* mnemonic, int index) {
    return s.loop.pair(mnemonic, {s.operand(index), s.operand(0)});
  };
  if (s.is_zero(1)) return masked("andc64", 2);
  if (s.is_zero(2)) return masked("and64", 1);
  return s.loop.pair("or64", {masked("and64", 1), masked("andc64", 2)});
}

/// An f32 instruction that has no vector form.
struct EachLane {
  const char* mnemonic;
  std::optional<Rounding> mode;

  Argument operator()(const Site& s) const {
    const Argument result = s.loop.temporary(OperandKind::AuxPair);
    for (int lane = 0; lane < 2; ++lane) {
      std::vector<Argument> sources = s.operands();
      for (Argument& source : sources) source = source.half(lane);
      if (mode) sources.emplace_back(static_cast<int>(*mode));
      s.loop.write(mnemonic, result.half(lane), sources);
    }
    return result;
  }
};

// Integers and bools.

Argument choose(LoopBody& loop, Argument condition, Argument if_true, Argument if_false) {
  const Argument result = loop.word("or", {if_false, 0});
  loop.write("movz", result, {condition, if_true});
  return result;
}

Argument word_where(const Site& s) {
  const std::vector<Argument> x = s.operands();
  return choose(s.loop, x[0], x[1], x[2]);
}

Argument unsigned_extreme(const Site& s) {
  const std::vector<Argument> x = s.operands();
  const int if_less = s.term.op == ElementwiseOp::Max ? 1 : 0;
  return choose(s.loop, s.loop.word("cmpult", x), x[if_less], x[1 - if_less]);
}

Argument unchanged(const Site& s) { return s.operand(0); }

Argument word_neg(const Site& s) { return s.loop.word("sub", {kZero, s.operand(0)}); }

Argument word_less_equal(const Site& s) {
  const char* less = s.operand_type() == DType::I32 ? "cmpslt" : "cmpult";
  return s.loop.word("cmpeq", {s.loop.word(less, {s.operand(1), s.operand(0)}), 0});
}

/// Tiles have no integer divide. A reciprocal that errs on the low side gets 20 bits of the
/// quotient at a time, and two rounds leave it at most 1 short.
Argument divide_unsigned(LoopBody& loop, Argument x, Argument y) {
  const auto to_f32 = [&](Argument word) {
    const Argument real = loop.temporary(OperandKind::AuxPair).half(0);
    loop.move_to_aux(real, word);
    loop.write("f32fromui32", real, {real});
    return real;
  };
  const Argument nearly_one = loop.literal(std::bit_cast<uint32_t>(1 - 0x1p-21F)).half(0);
  const Argument inverse = to_f32(y);
  loop.write("f32div", inverse, {nearly_one, inverse});
  const auto take_multiple = [&] {
    const Argument real = to_f32(x);
    loop.write("f32mul", real, {real, inverse});
    const Argument times = f32_to_integer(loop, real, DType::U32);
    x = loop.word("sub", {x, loop.word("mul", {times, y})});
    return times;
  };
  const Argument estimate = loop.word("add", {take_multiple(), take_multiple()});
  const Argument one_short = loop.word("cmpeq", {loop.word("cmpult", {x, y}), 0});
  return choose(loop, y, loop.word("add", {estimate, one_short}), kZero);
}

Argument unsigned_div(const Site& s) {
  const std::vector<Argument> x = s.operands();
  return divide_unsigned(s.loop, x[0], x[1]);
}

Argument signed_div(const Site& s) {
  const std::vector<Argument> x = s.operands();
  const Argument sign = s.loop.word("shrs", {s.loop.word("xor", x), 31});
  const Argument dividend = s.loop.word("abs", {x[0]});
  const Argument quotient = divide_unsigned(s.loop, dividend, s.loop.word("abs", {x[1]}));
  return s.loop.word("sub", {s.loop.word("xor", {quotient, sign}), sign});
}

/// Nothing, one instruction that takes the operands in order, or a function.
using Recipe = std::variant<std::monostate, const char*, EachLane, Argument (*)(const Site&)>;

/// Recipes go by the type of the op's last operand.
struct Row {
  ElementwiseOp op;
  Recipe f32;
  Recipe f16;
  Recipe i32;
  Recipe u32;
  Recipe boolean;

  const Recipe& recipe(DType dtype) const {
    if (is_float(dtype)) return dtype == DType::F32 ? f32 : f16;
    if (dtype == DType::Bool) return boolean;
    return dtype == DType::I32 ? i32 : u32;
  }
};

using enum ElementwiseOp;

constexpr Row kRows[] = {
    {Cast, cast_f32, cast_f16, cast_word, cast_word, cast_word},
    {BitCast, bits_of_float, bits_of_float, bits_to_float, bits_to_float, bits_to_float},
    {Add, "f32v2add", "f16v4add", "add", "add"},
    {Sub, "f32v2sub", "f16v4sub", "sub", "sub"},
    {Mul, "f32v2mul", "f16v4mul", "mul", "mul"},
    {Div, EachLane{"f32div"}, {}, signed_div, unsigned_div},
    {Max, float_extreme, float_extreme, "max", unsigned_extreme},
    {Min, float_extreme, float_extreme, "min", unsigned_extreme},
    {Neg, float_neg, float_neg, word_neg, word_neg},
    {Abs, float_abs, float_abs, "abs", unchanged},
    {Sqrt, EachLane{"f32sqrt"}},
    {Rsqrt, EachLane{"f32oorx"}},
    {Reciprocal, EachLane{"f32oox"}},
    {Exp, EachLane{"f32exp"}},
    {Log, EachLane{"f32ln"}},
    {Tanh, EachLane{"f32tanh"}},
    {Sigmoid, EachLane{"f32sigm"}},
    {Floor, EachLane{"f32int", Rounding::Down}},
    {Ceil, EachLane{"f32int", Rounding::Up}},
    {Round, EachLane{"f32int", Rounding::NearestEven}},
    {Equal, "f32v2cmpeq", "f16v4cmpeq", "cmpeq", "cmpeq", "cmpeq"},
    {NotEqual, "f32v2cmpne", "f16v4cmpne", "cmpne", "cmpne", "cmpne"},
    {Less, "f32v2cmplt", "f16v4cmplt", "cmpslt", "cmpult", "cmpult"},
    {LessEqual, "f32v2cmple", "f16v4cmple", word_less_equal, word_less_equal, word_less_equal},
    {Where, float_where, float_where, word_where, word_where, word_where},
    {BitAnd, {}, {}, "and", "and", "and"},
    {BitOr, {}, {}, "or", "or", "or"},
    {BitXor, {}, {}, "xor", "xor", "xor"},
    {ShiftLeft, {}, {}, "shl", "shl"},
    {ShiftRight, {}, {}, "shrs", "shr"},
};

const Row& row_of(ElementwiseOp op) {
  const Row* row = std::ranges::find(kRows, op, &Row::op);
  ensure(row != std::end(kRows), "an elementwise op has no recipes");
  return *row;
}

}  // namespace

Argument emit_op(LoopBody& loop, const Expression& expression, const Term& term, int lane,
                 const PartOf& part_of) {
  const Site site{loop, expression, term, lane, part_of};
  const Recipe& recipe = row_of(term.op).recipe(site.operand_type());
  if (const auto* function = std::get_if<Argument (*)(const Site&)>(&recipe)) {
    return (*function)(site);
  }
  if (const auto* each_lane = std::get_if<EachLane>(&recipe)) return (*each_lane)(site);
  const auto* mnemonic = std::get_if<const char*>(&recipe);
  if (mnemonic == nullptr) {
    fail<InternalError>("'{}' has no recipe for {}", elementwise_rule(term.op).name,
                        to_string(site.operand_type()));
  }
  const std::vector<Argument> sources = site.operands();
  return is_float(term.dtype) ? loop.pair(*mnemonic, sources) : loop.word(*mnemonic, sources);
}

}  // namespace ipusim::elementwise
