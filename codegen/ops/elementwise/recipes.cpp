#include "codegen/ops/elementwise/recipes.h"

#include <algorithm>
#include <string>
#include <variant>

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
  /// A vector instruction for the operands' float type.
  Argument vector(const char* name, Argument x, Argument y) const {
    return loop.pair((operand_type() == DType::F16 ? "f16v4" : "f32v2") + std::string(name),
                     {x, y});
  }
};

// Casts. The expression goes through f32 between f16 and the integers.

constexpr int kTowardsZero = 3;  // a mode of f32int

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
  const Argument whole = s.loop.temporary(OperandKind::AuxPair).half(0);
  s.loop.write("f32int", whole, {x, kTowardsZero});
  s.loop.write(s.term.dtype == DType::I32 ? "f32toi32" : "f32toui32", whole, {whole});
  return s.loop.word("atom", {whole});
}

Argument cast_word(const Site& s) {
  if (s.term.dtype == DType::F32) return integers_to_f32(s);
  return s.term.dtype == DType::Bool ? s.loop.word("cmpne", {s.operand(0), 0}) : s.operand(0);
}

/// The hardware's max gives a NaN only if both operands are one, so each takes on the other's.
Argument float_max(const Site& s) {
  const Argument x = s.operand(0);
  const Argument y = s.operand(1);
  const auto nan_or_zero = [&](Argument value) { return s.vector("cmpne", value, value); };
  if (s.is_zero(1)) return s.vector("max", x, nan_or_zero(x));
  const Argument y_or_nan = s.loop.pair("or64", {y, nan_or_zero(x)});
  return s.vector("max", s.loop.pair("or64", {x, nan_or_zero(y)}), y_or_nan);
}

Argument unsigned_max(const Site& s) {
  const Argument x = s.operand(0);
  const Argument y = s.operand(1);
  const Argument result = s.loop.word("or", {x, 0});
  s.loop.write("movz", result, {s.loop.word("cmpult", {x, y}), y});
  return result;
}

/// Nothing, one instruction that takes the operands in order, or a function.
using Recipe = std::variant<std::monostate, const char*, Argument (*)(const Site&)>;

/// Recipes go by the type of the op's last operand.
struct Row {
  ElementwiseOp op;
  std::string_view name;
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

constexpr Row kRows[] = {
    {ElementwiseOp::Cast, "cast", cast_f32, cast_f16, cast_word, cast_word, cast_word},
    {ElementwiseOp::Add, "add", "f32v2add", "f16v4add", "add", "add", {}},
    {ElementwiseOp::Mul, "mul", "f32v2mul", "f16v4mul", "mul", "mul", {}},
    {ElementwiseOp::Max, "max", float_max, float_max, "max", unsigned_max, {}},
    {ElementwiseOp::BitAnd, "bitand", {}, {}, "and", "and", {}},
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
  const auto* mnemonic = std::get_if<const char*>(&recipe);
  if (mnemonic == nullptr) {
    fail<InternalError>("'{}' has no recipe for {}", name_of(term.op),
                        to_string(site.operand_type()));
  }
  std::vector<Argument> sources;
  for (int i = 0; i < std::ssize(term.operands); ++i) sources.push_back(site.operand(i));
  return is_float(term.dtype) ? loop.pair(*mnemonic, sources) : loop.word(*mnemonic, sources);
}

std::string_view name_of(ElementwiseOp op) { return row_of(op).name; }

}  // namespace ipusim::elementwise
