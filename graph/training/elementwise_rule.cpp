#include "graph/elementwise_table.h"
#include "graph/training/rules.h"
#include "support/error.h"

namespace ipusim {
namespace {

using Op = ElementwiseOp;

/// The gradient of operand `index`. Rules read the result rather than an operand where they can:
/// the next op often keeps it for its own gradient anyway.
Term operand_gradient(Op op, const Backward& node, int index) {
  const Term g = node.term(node.gradient());
  const Term y = node.term(node.result());
  const auto x = [&](int operand) { return node.term(node.operand(operand)); };
  const auto only_if = [&](const Term& condition, bool is) {
    return is ? where(condition, g, 0) : where(condition, 0, g);
  };
  switch (op) {
    case Op::Cast:
    case Op::Add:
      return g;
    case Op::Sub:
      return index == 0 ? g : -g;
    case Op::Mul:
      return g * x(1 - index);
    case Op::Div:
      return index == 0 ? g / x(1) : -(g * y / x(1));
    // A tie goes to the second operand, so max(x, 0) has no slope at 0.
    case Op::Max:
      return only_if(less(x(1), y), index == 0);
    case Op::Min:
      return only_if(less(y, x(1)), index == 0);
    case Op::Neg:
      return -g;
    case Op::Abs:
      return where(less(x(0), 0), -g, only_if(less(0, x(0)), true));
    case Op::Sqrt:
      return g / (y + y);
    case Op::Rsqrt:
      return -0.5 * g * y * (y * y);
    case Op::Reciprocal:
      return -(g * y * y);
    case Op::Exp:
      return g * y;
    case Op::Log:
      return g / x(0);
    case Op::Tanh:
      return g * (1 - y * y);
    case Op::Sigmoid:
      return g * y * (1 - y);
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
      return 0;
    case Op::Where:
      return only_if(x(0), index == 1);
    case Op::Surrogate:
      return index == 1 ? g : Term(0);
    default:
      fail("{} has no gradient", elementwise_rule(op).name);
  }
}

}  // namespace

void gradient_rule(const prim::Elementwise& elementwise, Backward& node) {
  for (int index = 0; index < std::ssize(node.node().inputs); ++index) {
    if (node.wants(index)) node.give(index, operand_gradient(elementwise.op, node, index));
  }
}

}  // namespace ipusim
