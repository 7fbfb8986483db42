// The table of gradient rules: one overload for each primitive.
#include "graph/training/rules.h"

#include <algorithm>
#include <cstdlib>

#include "graph/shapes.h"
#include "support/error.h"

namespace ipusim {
namespace {

using prim::ReduceOp;
using prim::ScatterOp;

/// 1 where a and b are equal and 0 elsewhere, in a type that can count them.
Term matches(const Term& a, const Term& b) { return where(equal(a, b), 1, 0); }

/// For each element, the product of the others. Zeros are counted, and never divided by.
Term product_of_others(const Term& x, const std::vector<int>& axes) {
  const Term zero = matches(x, 0);
  const Term nonzero = where(equal(x, 0), 1, x);
  return where(equal(zero.reduce(ReduceOp::Sum, axes), zero),
               nonzero.reduce(ReduceOp::Product, axes) / nonzero, 0);
}

void gradient_rule(const prim::Reduce& reduce, Backward& node) {
  GraphBuilder& b = node.builder();
  const Shape kept = reduced_shape(b.shape(node.operand()), reduce.axes, /*keep_axes=*/true);
  const Term g = node.term(b.reshape(node.gradient(), kept));
  const Term x = node.term(node.operand());
  if (reduce.op == ReduceOp::Sum) {
    node.give(0, g);
  } else if (reduce.op == ReduceOp::Product) {
    node.give(0, g * product_of_others(x, reduce.axes));
  } else {  // equal extremes share it
    const Term chosen = matches(x, node.term(b.reshape(node.result(), kept)));
    node.give(0, chosen * (g.cast(DType::F32) / chosen.reduce(ReduceOp::Sum, reduce.axes)));
  }
}

/// A maximum's gradient goes to the first of equal elements.
void gradient_rule(const prim::WindowReduce& reduce, Backward& node) {
  using prim::WindowOp;
  if (reduce.op == WindowOp::ArgMax) return;
  GraphBuilder& b = node.builder();
  const ValueId x = node.operand();
  std::optional<ValueId> taps;
  if (reduce.op == WindowOp::Max) taps = b.window_reduce(WindowOp::ArgMax, x, reduce.window);
  node.give(0,
            b.cast(b.window_spread(node.gradient(), taps, reduce.window, b.shape(x)), b.dtype(x)));
}

void gradient_rule(const prim::Select& /*unused*/, Backward& node) {
  if (!node.has_gradient(0)) return;
  GraphBuilder& b = node.builder();
  const ValueId zeros = b.full_like(node.operand(), 0);
  node.give(0, b.put_along_axis(zeros, b.rank(zeros) - 1, node.result(1), node.gradient()));
}

void gradient_rule(const prim::Gather& gather, Backward& node) {
  if (!node.wants(0)) return;
  GraphBuilder& b = node.builder();
  node.give(0, b.scatter(b.full_like(node.operand(), 0), node.operand(1), node.gradient(),
                         {ScatterOp::Add, gather.negative}));
}

void gradient_rule(const prim::Scatter& scatter, Backward& node) {
  GraphBuilder& b = node.builder();
  const ValueId indices = node.operand(1);
  const ValueId g = node.gradient();
  const auto gathered = [&](ValueId x) { return b.gather(x, indices, {scatter.negative}); };
  if (scatter.op == ScatterOp::Mul) {  // zeros are counted, and never divided by
    const auto scattered = [&](ValueId x, ValueId updates, ScatterOp op) {
      return b.scatter(x, indices, updates, {op, scatter.negative});
    };
    const ValueId updates = node.operand(2);
    const ValueId is_zero = b.equal(updates, b.full_like(updates, 0));
    const ValueId zero = b.cast(is_zero, DType::I32);
    const ValueId nonzero = b.where(is_zero, b.full_like(updates, 1), updates);
    const ValueId zeros = scattered(b.full({DType::I32, b.shape(g)}, 0), zero, ScatterOp::Add);
    const ValueId product = scattered(node.operand(0), nonzero, ScatterOp::Mul);
    const ValueId others = b.where(b.equal(gathered(zeros), zero),
                                   b.div(gathered(product), nonzero), b.full_like(updates, 0));
    node.give(0, scattered(g, updates, ScatterOp::Mul));
    node.give(2, b.mul(gathered(g), others));
    return;
  }
  if (scatter.op == ScatterOp::Max || scatter.op == ScatterOp::Min) {  // equal extremes share it
    const auto chosen = [&](int operand, ValueId extremes) {
      return b.cast(b.equal(node.operand(operand), extremes), DType::F32);
    };
    const ValueId kept = chosen(0, node.result());
    const ValueId written = chosen(2, gathered(node.result()));
    const ValueId count = b.scatter(kept, indices, written, {ScatterOp::Add, scatter.negative});
    const ValueId share = b.div(b.cast(g, DType::F32), count);
    node.give(0, b.mul(kept, share));
    node.give(2, b.mul(written, gathered(share)));
    return;
  }
  const ValueId zeros = b.full_like(node.operand(2), 0);
  node.give(0, scatter.op == ScatterOp::Add ? g : b.scatter(g, indices, zeros, scatter));
  node.give(2, gathered(g));
}

void gradient_rule(const prim::Identity& identity, Backward& node) {
  if (!identity.stops_gradient) node.give(0, node.gradient());
}

void gradient_rule(const prim::Reshape& /*unused*/, Backward& node) {
  node.give(0, node.builder().reshape(node.gradient(), node.builder().shape(node.operand())));
}

void gradient_rule(const prim::Transpose& transpose, Backward& node) {
  node.give(0,
            node.builder().transpose(node.gradient(), inverse_permutation(transpose.permutation)));
}

/// Axes with negative steps are turned round first, since a pad only counts up.
void gradient_rule(const prim::Slice& slice, Backward& node) {
  GraphBuilder& b = node.builder();
  const Shape whole = b.shape(node.operand());
  const Shape part = b.shape(node.result());
  prim::Slice turn;
  prim::Pad pad;
  std::vector<int64_t> upper;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    const int64_t step = slice.steps[axis];
    turn.starts.push_back(step < 0 ? part[axis] - 1 : 0);
    turn.steps.push_back(step < 0 ? -1 : 1);
    pad.lower.push_back(slice.starts[axis] + turn.starts[axis] * step);
    pad.steps.push_back(std::abs(step));
    upper.push_back(whole[axis] - pad.lower[axis] - dilated_size(part[axis], pad.steps[axis]));
  }
  const ValueId turned = b.slice(node.gradient(), turn.starts, part, turn.steps);
  node.give(0, b.pad(turned, pad.lower, upper, pad.steps));
}

void gradient_rule(const prim::Concat& concat, Backward& node) {
  GraphBuilder& b = node.builder();
  std::vector<int64_t> starts(b.rank(node.result()), 0);
  for (int part = 0; part < std::ssize(node.node().inputs); ++part) {
    const Shape shape = b.shape(node.operand(part));
    node.give(part, b.slice(node.gradient(), starts, shape));
    starts[concat.axis] += shape[concat.axis];
  }
}

void gradient_rule(const prim::Pad& pad, Backward& node) {
  GraphBuilder& b = node.builder();
  node.give(0, b.slice(node.gradient(), pad.lower, b.shape(node.operand()), pad.steps));
}

void gradient_rule(const prim::Broadcast& /*unused*/, Backward& node) {
  GraphBuilder& b = node.builder();
  const Shape from = b.shape(node.operand());
  const Shape to = b.shape(node.result());
  std::vector<int> repeated = all_axes(b.rank(node.result()));
  std::erase_if(repeated, [&](int axis) { return from[axis] == to[axis]; });
  node.give(0, b.reduce(ReduceOp::Sum, node.gradient(), repeated, /*keep_axes=*/true));
}

template <typename Other>
void gradient_rule(const Other& /*unused*/, Backward& node) {
  if (node.node().is<prim::LoopEnd>()) fail("the loss depends on a loop, which has no gradient");
  if (node.node().is<prim::IfEnd>()) fail("the loss depends on a branch, which has no gradient");
  fail("it has no gradient");
}

}  // namespace

void apply_gradient_rule(Backward& node) {
  std::visit([&](const auto& primitive) { gradient_rule(primitive, node); }, node.node().primitive);
}

}  // namespace ipusim
