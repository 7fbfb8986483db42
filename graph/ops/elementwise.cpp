#include "graph/ops/formula.h"
#include "graph/ops/registry.h"
#include "graph/proto/proto.h"

namespace ipusim::onnx {
namespace {

using enum ElementwiseOp;

/// Before opset 7 only the second operand broadcasts, on request, lined up with the first at
/// `axis`.
ValueId second_operand(OpCall& node, GraphBuilder& b) {
  const ValueId x = node.input(1);
  if (node.opset() >= 7) return x;
  const Shape target = b.shape(node.input(0));
  Shape shape = b.shape(x);
  const int64_t spare = std::ssize(target) - std::ssize(shape);
  const int64_t axis = node.integer("axis", spare);
  if (!node.flag("broadcast", false)) {
    if (shape != target) fail("the shapes differ, and the attribute 'broadcast' is not set");
    return x;
  }
  if (axis < 0 || axis > spare) fail("the second operand does not fit the first at axis {}", axis);
  shape.insert(shape.end(), spare - axis, 1);
  return b.broadcast(b.reshape(x, shape), target);
}

template <ElementwiseOp kOp>
std::vector<ValueId> unary(OpCall& node, GraphBuilder& b) {
  return {b.elementwise(kOp, {node.input(0)})};
}

template <ElementwiseOp kOp>
std::vector<ValueId> binary(OpCall& node, GraphBuilder& b) {
  return {b.elementwise(kOp, {node.input(0), second_operand(node, b)})};
}

template <ElementwiseOp kOp>
std::vector<ValueId> swapped(OpCall& node, GraphBuilder& b) {
  return {b.elementwise(kOp, {second_operand(node, b), node.input(0)})};
}

ValueId bool_input(OpCall& node, const GraphBuilder& b) {
  const ValueId x = node.input(0);
  if (b.dtype(x) != DType::Bool) fail("it needs bools, not {}", to_string(b.dtype(x)));
  return x;
}

template <ElementwiseOp kOp>
std::vector<ValueId> logical(OpCall& node, GraphBuilder& b) {
  return {b.elementwise(kOp, {bool_input(node, b), second_operand(node, b)})};
}

std::vector<ValueId> logical_not(OpCall& node, GraphBuilder& b) {
  return {b.logical_not(bool_input(node, b))};
}

std::vector<ValueId> select_by_condition(OpCall& node, GraphBuilder& b) {
  return {b.where(node.input(0), node.input(1), node.input(2))};
}

std::vector<ValueId> find_nans(OpCall& node, GraphBuilder& b) {
  return {is_nan(float_input(node, b, 0)).id};
}

std::vector<ValueId> find_infinities(OpCall& node, GraphBuilder& b) {
  const Expr x = float_input(node, b, 0);
  const bool positive = node.flag("detect_positive", true);
  const bool negative = node.flag("detect_negative", true);
  if (!positive && !negative) return {b.full({DType::Bool, x.shape()}, 0)};
  return {
      (positive && negative ? abs(x) == kInfinity : x == (positive ? kInfinity : -kInfinity)).id};
}

/// Of any number of inputs.
template <ElementwiseOp kOp>
std::vector<ValueId> extreme(OpCall& node, GraphBuilder& b) {
  ValueId result = number_input(node, b, 0).id;
  for (int i = 1; node.optional_input(i); ++i) result = b.elementwise(kOp, {result, node.input(i)});
  return {result};
}

template <bool kAverage>
std::vector<ValueId> add_all(OpCall& node, GraphBuilder& b) {
  const Expr first = number_input(node, b, 0);
  Expr total = first.widened();
  int count = 1;
  for (; node.optional_input(count); ++count) {
    total = total + typed_like(first, node.input(count)).widened();
  }
  return {(kAverage ? total / count : total).to(first.dtype()).id};
}

std::vector<ValueId> sign_of(OpCall& node, GraphBuilder& b) {
  return {sign(number_input(node, b, 0)).id};
}

std::vector<ValueId> power(OpCall& node, GraphBuilder& b) {
  const Expr x = number_input(node, b, 0);
  number_input(node, b, 1);
  return {pow(x.widened(), x.with(second_operand(node, b))).to(x.dtype()).id};
}

template <Expr (*kFunction)(Expr, Expr), auto kInput = number_input>
std::vector<ValueId> function_of_two(OpCall& node, GraphBuilder& b) {
  const Expr x = kInput(node, b, 0);
  return {kFunction(x.widened(), typed_like(x, node.input(1)).widened()).to(x.dtype()).id};
}

std::vector<ValueId> mod(OpCall& node, GraphBuilder& b) {
  return node.flag("fmod", false) ? function_of_two<fmod>(node, b)
                                  : function_of_two<remainder>(node, b);
}

std::vector<ValueId> scale(OpCall& node, GraphBuilder& b) {
  const Expr x = number_input(node, b, 0);
  return {scaled(x.widened(), node.real("scale")).to(x.dtype()).id};
}

std::vector<ValueId> scaled_add(OpCall& node, GraphBuilder& b) {
  const Expr x = number_input(node, b, 0);
  const Expr first = scaled(x.widened(), node.real("scale0", 1));
  const Expr second = scaled(typed_like(x, node.input(1)).widened(), node.real("scale1", 1));
  return {(first + second).to(x.dtype()).id};
}

std::vector<ValueId> convert_to(DType dtype, OpCall& node, GraphBuilder& b) {
  // These two concern only 8-bit floats.
  node.ignore("saturate");
  node.ignore("round_mode");
  return {b.cast(node.input(0), dtype)};
}

std::vector<ValueId> cast(OpCall& node, GraphBuilder& b) {
  return convert_to(to_dtype(node.integer("to")), node, b);
}

std::vector<ValueId> cast_like(OpCall& node, GraphBuilder& b) {
  return convert_to(b.dtype(node.input(1)), node, b);
}

std::vector<ValueId> detach(OpCall& node, GraphBuilder& b) {
  return {b.stop_gradient(node.input(0))};
}

std::vector<ValueId> nop(OpCall& node, GraphBuilder& b) { return {b.identity(node.input(0))}; }

constexpr std::string_view kSaturating =
    "Floats and integers. In f16 it saturates, even from infinity.";
constexpr std::string_view kDividing = "Floats and integers. An integer divisor of 0 gives 0.";
constexpr std::string_view kCasting =
    "Any type. To integers, floats truncate, and saturate at 32 bits.";
constexpr std::string_view kBools = "Bool.";

}  // namespace

std::vector<OpDefinition> elementwise_ops() {
  return {
      {&kOnnx, "Abs", unary<Abs>, {}, kNumbers},
      {&kOnnx, "Add", binary<Add>, {}, kSaturating},
      {&kOnnx, "And", logical<BitAnd>, {}, kBools},
      {&kOnnx, "Cast", cast, {}, kCasting},
      {&kOnnx, "CastLike", cast_like, {}, kCasting, {1}},
      {&kOnnx, "Ceil", unary<Ceil>, {}, kFloats},
      {&kOnnx, "Cos", float_function<cos>, {}, kFloats},
      {&kOnnx, "Div", binary<Div>, {}, kDividing},
      {&kOnnx, "Equal", binary<Equal>, {}, kAnyType},
      {&kOnnx, "Erf", float_function<erf>, {}, kFloats},
      {&kOnnx, "Exp", unary<Exp>, {}, kFloats},
      {&kOnnx, "Floor", unary<Floor>, {}, kFloats},
      {&kOnnx, "Greater", swapped<Less>, {}, kAnyType},
      {&kOnnx, "GreaterOrEqual", swapped<LessEqual>, {}, kAnyType},
      {&kOnnx, "IsInf", find_infinities, {}, kFloats},
      {&kOnnx, "IsNaN", find_nans, {}, kFloats},
      {&kOnnx, "Less", binary<Less>, {}, kAnyType},
      {&kOnnx, "LessOrEqual", binary<LessEqual>, {}, kAnyType},
      {&kOnnx, "Log", unary<Log>, {}, kFloats},
      {&kOnnx, "Max", extreme<Max>, {}, kNumbers},
      {&kOnnx, "Mean", add_all<true>, {}, "Floats and integers. A sum of integers wraps."},
      {&kOnnx, "Min", extreme<Min>, {}, kNumbers},
      {&kOnnx, "Mod", mod, {}, kDividing},
      {&kOnnx, "Mul", binary<Mul>, {}, kSaturating},
      {&kOnnx, "Neg", unary<Neg>, {}, kNumbers},
      {&kOnnx, "Not", logical_not, {}, kBools},
      {&kOnnx, "Or", logical<BitOr>, {}, kBools},
      {&kOnnx, "Pow", power, {}, kNumbers},
      {&kOnnx, "Reciprocal", unary<Reciprocal>, {}, kFloats},
      {&kOnnx, "Round", unary<Round>, {}, kFloats},
      {&kOnnx, "Sign", sign_of, {}, kNumbers},
      {&kOnnx, "Sin", float_function<sin>, {}, kFloats},
      {&kOnnx, "Sqrt", unary<Sqrt>, {}, kFloats},
      {&kOnnx, "Sub", binary<Sub>, {}, kSaturating},
      {&kOnnx, "Sum", add_all<false>, {}, kNumbers},
      {&kOnnx, "Where", select_by_condition, {}, kAnyType},
      {&kOnnx, "Xor", logical<BitXor>, {}, kBools},
      {&kGraphcore, "Atan2", function_of_two<atan2, float_input>, {}, kFloats},
      {&kGraphcore, "Detach", detach, {}, kAnyType},
      {&kGraphcore, "Expm1", float_function<expm1>, {}, kFloats},
      {&kGraphcore, "Fmod", function_of_two<fmod>, {}, kDividing},
      {&kGraphcore, "Log1p", float_function<log1p>, {}, kFloats},
      {&kGraphcore, "Nop", nop, {}, kAnyType},
      {&kGraphcore, "Remainder", function_of_two<remainder>, {}, kDividing},
      {&kGraphcore, "Round", unary<Round>, {}, kFloats},
      {&kGraphcore, "Scale", scale, {}, "Floats and integers. Integers need a whole factor."},
      {&kGraphcore,
       "ScaledAdd",
       scaled_add,
       {},
       "Floats and integers. Integers need whole factors."},
  };
}

}  // namespace ipusim::onnx
