#include <algorithm>

#include "graph/ops/conv_hints.h"
#include "graph/ops/formula.h"
#include "graph/ops/registry.h"
#include "graph/shapes.h"
#include "support/arithmetic.h"

namespace ipusim::onnx {
namespace {

/// An integer product forms all its terms before it adds them, so a large one goes in parts.
constexpr int64_t kTermsPerPart = 8192;
constexpr int64_t kMostParts = 32;

template <typename Entry>
std::vector<Entry> joined(std::initializer_list<std::vector<Entry>> lists) {
  std::vector<Entry> all;
  for (const std::vector<Entry>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

/// From x [rows, groups, depth] and w [groups, columns, depth] to [rows, groups, columns].
ValueId integer_product(GraphBuilder& b, ValueId x, ValueId w) {
  const Shape of_x = b.shape(x);
  const Shape of_w = b.shape(w);
  const int64_t depth = of_x[2];
  const Shape terms{of_x[0], of_w[0], of_w[1], depth};
  check_shape(terms);
  const int64_t parts = std::min(ceil_div(element_count(terms), kTermsPerPart), kMostParts);
  const int64_t step = ceil_div(depth, parts);
  x = b.reshape(x, {of_x[0], of_x[1], 1, depth});
  std::optional<ValueId> total;
  for (int64_t first = 0; first < depth; first += step) {
    const int64_t count = std::min(step, depth - first);
    const ValueId products = b.mul(b.slice(x, {0, 0, 0, first}, {of_x[0], of_x[1], 1, count}),
                                   b.slice(w, {0, 0, first}, {of_w[0], of_w[1], count}));
    const ValueId part = b.reduce(prim::ReduceOp::Sum, products, {3});
    total = total ? b.add(*total, part) : part;
  }
  return total.value();
}

/// A product of two stacks of matrices with the same rank. No operand is ever repeated: a batch
/// axis that only one of them has adds to its rows or columns, and the others are groups.
class Product {
 public:
  Product(OpCall& node, Expr left, Expr right) : b_(*left.builder), left_(left), right_(right) {
    const Shape l = left.shape();
    const Shape r = right.shape();
    const int last = static_cast<int>(l.size()) - 1;
    shape = broadcast_shapes({l.begin(), l.end() - 2}, {r.begin(), r.end() - 2});
    for (int axis = 0; axis < last - 1; ++axis) {
      (r[axis] == 1 ? rows_ : l[axis] == 1 ? columns_ : groups_).push_back(axis);
    }
    shape.insert(shape.end(), {l[last - 1], r[last]});
    check_shape(shape);
    rows_.push_back(last - 1);
    columns_.push_back(last);
    depth_ = l[last];
    conv_.front().params.options = node.conv_options();
    apply_conv_hints(node, conv_);
  }

  /// A `bias` has one float for each column.
  Expr compute(std::optional<ValueId> bias = {}, std::optional<DType> result_dtype = {}) {
    const DType dtype = result_dtype.value_or(left_.dtype());
    if (element_count(shape) == 0 || depth_ == 0) {
      return left_.with(bias ? b_.broadcast(*bias, shape) : b_.full({dtype, shape}, 0));
    }
    // Each operand has its depth in place of the other's last axis, and 1 for its other axes.
    const ValueId x = b_.transpose(left_.id, joined({rows_, groups_, columns_}));
    const ValueId w = b_.transpose(right_.id, joined({groups_, columns_, rows_}));
    const int64_t rows = size(rows_);
    const int64_t groups = size(groups_);
    const int64_t columns = size(columns_);
    if (!is_float(dtype)) {
      return arrange(integer_product(b_, b_.reshape(x, {rows, groups, depth_}),
                                     b_.reshape(w, {groups, columns, depth_})));
    }
    ConvOperands& conv = conv_.front();
    conv.x = b_.reshape(x, {rows, groups * depth_});
    conv.w = b_.reshape(w, {groups * columns, depth_});
    conv.bias = bias;
    conv.params.groups = groups;
    return arrange(b_.convolutions(conv_, {}, result_dtype).front());
  }

  Shape shape;

 private:
  int64_t size(const std::vector<int>& axes) const { return element_count(pick_axes(shape, axes)); }

  Expr arrange(ValueId y) const {
    const std::vector<int> order = joined({rows_, groups_, columns_});
    return left_.with(
        b_.transpose(b_.reshape(y, pick_axes(shape, order)), inverse_permutation(order)));
  }

  GraphBuilder& b_;
  Expr left_;
  Expr right_;
  // Axes of the result.
  std::vector<int> rows_;
  std::vector<int> groups_;
  std::vector<int> columns_;
  int64_t depth_ = 0;
  std::vector<ConvOperands> conv_{1};
};

void check_depths(const Shape& left, const Shape& right) {
  if (left.empty() || right.empty()) fail("the operands must have at least one axis");
  const int64_t depth = right[right.size() - std::min<size_t>(right.size(), 2)];
  if (left.back() != depth) {
    fail("{} cannot be multiplied by {}: {} columns meet {} rows", to_string(left),
         to_string(right), left.back(), depth);
  }
}

std::vector<ValueId> mat_mul(OpCall& node, GraphBuilder& b) {
  const Expr left = number_input(node, b, 0);
  const Expr right = typed_like(left, node.input(1));
  Shape l = left.shape();
  Shape r = right.shape();
  check_depths(l, r);
  const bool no_rows = l.size() == 1;
  const bool no_columns = r.size() == 1;
  if (no_columns) r.push_back(1);
  const size_t rank = std::max(l.size(), r.size());
  l.insert(l.begin(), rank - l.size(), 1);
  r.insert(r.begin(), rank - r.size(), 1);
  Product product(node, left.with(b.reshape(left.id, l)), right.with(b.reshape(right.id, r)));
  Shape shape = product.shape;
  if (no_rows) shape.erase(shape.end() - 2);
  if (no_columns) shape.pop_back();
  return {b.reshape(product.compute().id, shape)};
}

bool is_one_row(const Shape& shape) {
  return shape.empty() || element_count({shape.begin(), shape.end() - 1}) == 1;
}

/// From opset 29 the first operand may have any number of axes before its last, which are rows.
std::vector<ValueId> gemm(OpCall& node, GraphBuilder& b) {
  Expr left = number_input(node, b, 0);
  Expr right = typed_like(left, node.input(1));
  const int rank = b.rank(left.id);
  if (b.rank(right.id) != 2 || (rank != 2 && node.opset() < 29)) {
    fail("the operands must be matrices, not {} and {}", to_string(left.shape()),
         to_string(right.shape()));
  }
  if (node.integer("transA", 0) != 0 && rank > 1)
    left.id = b.move_axis(left.id, rank - 1, rank - 2);
  if (node.integer("transB", 0) != 0) right.id = b.transpose(right.id, {1, 0});
  check_depths(left.shape(), right.shape());
  Shape shape = left.shape();
  shape.pop_back();
  left.id = b.reshape(left.id, {element_count(shape), right.shape()[0]});
  const int64_t columns = right.shape()[1];
  shape.push_back(columns);

  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  if (node.opset() < 7) node.ignore("broadcast");
  Product product(node, left, right);
  const std::optional<ValueId> addend = node.optional_input(2);
  if (addend) b.broadcast(typed_like(left, *addend).id, shape);
  const bool adds = addend && beta != 0;

  const DType dtype = left.dtype();
  if (alpha == 1 && !adds) return {b.reshape(product.compute().id, shape)};
  if (alpha == 1 && beta == 1 && is_float(dtype)) {
    // As in Poplibs, a matrix is added to the rounded product, which needs half the memory.
    if (!is_one_row(b.shape(*addend)))
      return {b.add(b.reshape(product.compute().id, shape), *addend)};
    const ValueId row = b.reshape(*addend, {element_count(b.shape(*addend))});
    return {b.reshape(product.compute(b.broadcast(row, {columns})).id, shape)};
  }
  const Expr wide = product.compute({}, is_float(dtype) ? DType::F32 : dtype);
  Expr y = scaled(wide.with(b.reshape(wide.id, shape)), alpha);
  if (adds) y = y + scaled(left.with(*addend).widened(), beta);
  return {y.to(dtype).id};
}

}  // namespace

std::vector<OpDefinition> matmul_ops() {
  return {
      {&kOnnx,
       "Gemm",
       gemm,
       {},
       "Floats and integers. Integers do not use the AMP unit, and need whole factors. With "
       "factors of 1, an f16 product is rounded before a C of several rows is added."},
      {&kOnnx, "MatMul", mat_mul, {}, "Floats and integers. Integers do not use the AMP unit."},
  };
}

}  // namespace ipusim::onnx
