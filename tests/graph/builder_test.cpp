#include "graph/builder.h"

#include <cmath>

#include "graph/conv_shape.h"
#include "graph/fold/fold.h"
#include "graph/print.h"
#include "tests/catch.h"
#include "tests/graph/helpers.h"

using namespace ipusim;

TEST_CASE("Broadcasting is made of views, and nodes remember their origin") {
  GraphBuilder b;
  const ValueId x = b.input("x", {DType::F16, {2, 3}});
  const ValueId row = b.input("row", {DType::F16, {3}});
  b.begin_origin({"sum", "Add"});
  b.output("y", b.add(x, row));
  CHECK(to_string(b.graph()) ==
        "%0 'x': f16[2,3] = input\n"
        "%1 'row': f16[3] = input\n"
        "%2: f16[1,3] = reshape(%1)  # sum (Add)\n"
        "%3: f16[2,3] = broadcast(%2)  # sum (Add)\n"
        "%4 'y': f16[2,3] = add(%0, %3)  # sum (Add)\n"
        "output 'y': f16 = %4\n");
}

TEST_CASE("What changes nothing adds no node") {
  GraphBuilder b;
  const ValueId x = b.input("x", {DType::F32, {2, 3}});
  CHECK(b.cast(x, DType::F32) == x);
  CHECK(b.reshape(x, {2, 3}) == x);
  CHECK(b.move_axis(x, -1, 1) == x);
  CHECK(b.slice(x, {0, 0}, {2, 3}) == x);
  CHECK(b.pad(x, {0, 0}, {0, 0}) == x);
  CHECK(b.broadcast(x, {2, 3}) == x);
  CHECK(b.reduce(prim::ReduceOp::Sum, x, {}) == x);
  CHECK(b.graph().nodes.size() == 1);
}

TEST_CASE("A selection along any axis is one along the last") {
  GraphBuilder b;
  const ValueId x = b.input("x", {DType::U32, {7, 2, 3}});
  const auto [values, indices] = b.select(x, 0, {prim::Select::Kind::Smallest, 4});
  CHECK(b.type(values) == TensorType{DType::U32, {4, 2, 3}});
  CHECK(b.type(indices) == TensorType{DType::I32, {4, 2, 3}});
  CHECK_THAT(to_string(b.graph()), contains("i32[2,3,4] = select<smallest k=4>(%1)"));
}

TEST_CASE("A convolution's shape follows from its window") {
  prim::ConvParams params = plain_conv_params(2);
  params.groups = 2;
  params.strides = {2, 1};
  params.dilations = {1, 3};
  params.input_dilations = {1, 2};
  params.pad_lower = {1, -1};
  params.pad_upper = {2, 0};
  // Rows: (10 + 3 - 3) / 2 + 1. Columns: 6 spread over 11, cut to 10, less a window of 4, plus 1.
  CHECK(conv_output_shape({5, 6, 10, 6}, {4, 3, 3, 2}, params) == Shape{5, 4, 6, 7});
  CHECK(conv_output_shape({5, 6}, {4, 6}, plain_conv_params(0)) == Shape{5, 4});
}

TEST_CASE("Reductions and convolutions over nothing are constants") {
  GraphBuilder b;
  const ValueId x = b.input("x", {DType::F32, {2, 0}});
  const auto reduced = [&](prim::ReduceOp op) { return evaluate(b.graph(), b.reduce(op, x, {1})); };
  CHECK(reduced(prim::ReduceOp::Sum) == f32({2}, {0, 0}));
  CHECK(reduced(prim::ReduceOp::Product) == f32({2}, {1, 1}));
  CHECK(reduced(prim::ReduceOp::Max) == f32({2}, {-INFINITY, -INFINITY}));

  const ValueId y = b.convolution({x, x, b.constant(f32({2}, {5, 6})), plain_conv_params(0)});
  CHECK(evaluate(b.graph(), y) == f32({2, 2}, {5, 6, 5, 6}));
}

TEST_CASE("The builder's errors give the shapes") {
  GraphBuilder b;
  const ValueId x = b.input("x", {DType::F32, {2, 3}});
  const ValueId z = b.input("z", {DType::F32, {3, 2}});
  CHECK_THROWS_WITH(b.mul(x, z), contains("[2,3] and [3,2]"));
  CHECK_THROWS_WITH(b.concat({x, z}, 0), contains("f32[2,3] and f32[3,2]"));
  CHECK_THROWS_WITH(b.broadcast(x, {3}), contains("[2,3] to [3]"));
  CHECK_THROWS_WITH(b.slice(x, {0, 1}, {2, 2}, {1, 2}), contains("within [2,3]"));
  CHECK_THROWS_WITH(b.slice(x, {0, 1}, {2, 3}, {1, -1}), contains("within [2,3]"));
  CHECK_THROWS_WITH(b.pad(x, {-2, 0}, {-1, 0}), contains("cuts more"));
  CHECK_THROWS_WITH(b.elementwise(ElementwiseOp::BitAnd, {x, x}), contains("integers"));
  CHECK_THROWS_WITH(b.output("y", x, DType::I32), contains("declared as i32"));
  CHECK_THROWS_WITH(b.input("vast", {DType::F32, {0, 1 << 30, 1 << 30}}), contains("too large"));
}
