#include <utility>

#include "graph/builder.h"
#include "graph/elementwise_table.h"
#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim {
namespace {

void check_operand_type(const ElementwiseRule& rule, DType dtype) {
  using enum ElementwiseRule::Trait;
  if (rule.has(is_float(dtype) ? kFloats : dtype == DType::Bool ? kBools : kIntegers)) return;
  const char* wanted = !rule.has(kFloats) ? "integers" : rule.has(kIntegers) ? "numbers" : "floats";
  fail("it needs {}, not {}: cast them first", wanted, to_string(dtype));
}

}  // namespace

ValueId GraphBuilder::cast(ValueId x, DType dtype) {
  if (dtype == this->dtype(x)) return x;
  return add_node(prim::Elementwise{ElementwiseOp::Cast}, {x}, {{dtype, shape(x)}}).front();
}

ValueId GraphBuilder::bit_cast(ValueId x, DType dtype) {
  ensure(size_of(dtype) == 4 && size_of(this->dtype(x)) == 4, "a bit cast is between words");
  if (is_float(dtype) == is_float(this->dtype(x))) return cast(x, dtype);
  return add_node(prim::Elementwise{ElementwiseOp::BitCast}, {x}, {{dtype, shape(x)}}).front();
}

ValueId GraphBuilder::elementwise(ElementwiseOp op, std::vector<ValueId> operands) {
  const ElementwiseRule& rule = elementwise_rule(op);
  ensure(op != ElementwiseOp::Cast && op != ElementwiseOp::BitCast, "a cast needs a type");
  ensure(std::ssize(operands) == rule.arity, "an elementwise op has all its operands");
  const size_t first_value = op == ElementwiseOp::Where ? 1 : 0;
  if (first_value == 1 && dtype(operands[0]) != DType::Bool) {
    fail("the condition must be bool, not {}", to_string(dtype(operands[0])));
  }
  const DType common = dtype(operands[first_value]);
  check_operand_type(rule, common);
  TensorType result{rule.has(ElementwiseRule::kCompares) ? DType::Bool : common,
                    shape(operands[0])};
  for (size_t i = first_value; i < operands.size(); ++i) {
    if (dtype(operands[i]) != common) {
      fail("the operands must have one type, not {} and {}: cast one of them", to_string(common),
           to_string(dtype(operands[i])));
    }
    result.shape = broadcast_shapes(result.shape, shape(operands[i]));
  }
  if (common == DType::F16 && rule.has(ElementwiseRule::kNoF16)) {
    for (ValueId& operand : operands) operand = cast(operand, DType::F32);
    return cast(elementwise(op, std::move(operands)), DType::F16);
  }
  for (ValueId& operand : operands) operand = broadcast(operand, result.shape);
  return add_node(prim::Elementwise{op}, std::move(operands), {result}).front();
}

}  // namespace ipusim
