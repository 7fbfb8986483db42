#include "graph/passes/simplify.h"

#include <cmath>

#include "graph/fold/fold.h"
#include "graph/print.h"
#include "tests/catch.h"
#include "tests/graph/helpers.h"

using namespace ipusim;

namespace {

Graph simplified(GraphBuilder builder, ValueId output) {
  builder.output("y", output);
  return simplify(builder.graph());
}

}  // namespace

TEST_CASE("Views of constants fold") {
  GraphBuilder b;
  const ValueId x = b.constant(i64({2, 3}, {1, 2, 3, 4, 5, 6}));
  const ValueId rows = b.broadcast(b.constant(i64({3}, {7, 8, 9})), {2, 3});
  const auto value = [&](ValueId y) { return evaluate(b.graph(), y); };
  CHECK(value(b.transpose(x, {1, 0})) == i64({3, 2}, {1, 4, 2, 5, 3, 6}));
  CHECK(value(b.slice(x, {1, 2}, {1, 2}, {1, -2})) == i64({1, 2}, {6, 4}));
  CHECK(value(b.pad(x, {-1, 1}, {0, -1}, {1, 2})) == i64({1, 5}, {0, 4, 0, 5, 0}));
  CHECK(value(b.concat({x, rows}, 1)) == i64({2, 6}, {1, 2, 3, 7, 8, 9, 4, 5, 6, 7, 8, 9}));
  CHECK(value(b.transpose(rows, {1, 0})) == i64({3, 2}, {7, 7, 8, 8, 9, 9}));
  CHECK(value(b.slice(rows, {1, 1}, {1, 2})) == i64({1, 2}, {8, 9}));
  CHECK(value(b.reshape(rows, {6})) == i64({6}, {7, 8, 9, 7, 8, 9}));
  CHECK(value(b.reduce(prim::ReduceOp::Sum, x, {0})) == i64({3}, {5, 7, 9}));  // as shapes do
  CHECK_FALSE(value(b.add(x, b.input("x", b.type(x)))));
}

TEST_CASE("A reduction of constants that fixes no shape is left to the tiles") {
  GraphBuilder b;
  const ValueId x = b.constant(i64({2, 3}, {1, 2, 3, 4, 5, 6}));
  b.output("y", b.reduce(prim::ReduceOp::Sum, x, {0}), DType::I64);
  CHECK(std::ranges::any_of(simplify(b.graph()).nodes, &Node::is<prim::Reduce>));
}

TEST_CASE("Folding has the tile's numerics") {
  GraphBuilder b;
  const auto value = [&](ValueId y) { return evaluate(b.graph(), y); };
  const ValueId x = b.constant(f32({4}, {2049, 1e6, -INFINITY, -2.9F}));
  const ValueId halves = b.cast(x, DType::F16);
  CHECK(value(b.cast(halves, DType::F32)) == f32({4}, {2048, 65504, -INFINITY, -2.900390625F}));
  CHECK(value(b.cast(b.add(halves, halves), DType::F32)) ==
        f32({4}, {4096, 65504, -65504, -5.80078125F}));
  CHECK(value(b.cast(x, DType::I32)) ==
        tensor<int32_t>(DType::I32, {4}, {2049, 1000000, INT32_MIN, -2}));
  CHECK(value(b.cast(x, DType::U8)) == tensor<uint8_t>(DType::U8, {4}, {1, 64, 0, 254}));

  const ValueId tiny = b.constant(f32({2}, {1e-40F, 1e-20F}));
  CHECK(value(b.mul(tiny, b.constant(f32({2}, {1e30F, 1e-20F})))) == f32({2}, {0, 0}));
}

TEST_CASE("A broadcast scalar stays one through folding") {
  GraphBuilder b;
  const ValueId two = b.full({DType::F32, {1 << 15, 1 << 15}}, 2);
  const ValueId four = b.reshape(b.mul(two, b.transpose(two, {1, 0})), {1 << 30});
  const Graph graph = simplified(b, four);
  REQUIRE(graph.nodes.size() == 2);
  CHECK(*std::get<prim::Constant>(graph.nodes[0].primitive).value == f32({1}, {4}));
  CHECK(count_nodes<prim::Broadcast>(graph) == 1);
}

TEST_CASE("Folding never makes large constants grow") {
  GraphBuilder b;
  const ValueId weight = b.constant(HostTensor::zeros({DType::F32, {100, 100}}));
  const ValueId transposed = b.transpose(weight, {1, 0});
  CHECK(simplified(b, transposed).nodes.size() == 1);

  const ValueId x = b.input("x", b.type(weight));
  const ValueId both = b.add(b.mul(x, weight), transposed);
  CHECK(count_nodes<prim::Constant>(simplified(b, both)) == 1);

  const ValueId outer = b.add(b.constant(HostTensor::zeros({DType::F32, {1000, 1}})),
                              b.constant(HostTensor::zeros({DType::F32, {1000}})));
  CHECK(count_nodes<prim::Elementwise>(simplified(b, outer)) == 1);
}

TEST_CASE("Constants keep 64 bits until the device needs them") {
  GraphBuilder b;
  const ValueId x = b.input("x", {DType::I64, {1}});
  const ValueId large = b.constant(i64({1}, {int64_t{1} << 40}));
  b.name(large, "large");
  const ValueId small = b.add(large, b.constant(i64({1}, {5 - (int64_t{1} << 40)})));
  const ValueId fits = b.add(x, small);
  const Graph graph = simplified(b, fits);
  CHECK(*std::get<prim::Constant>(graph.nodes[1].primitive).value ==
        tensor<int32_t>(DType::I32, {1}, {5}));
  CHECK(graph.type(graph.outputs[0].value).dtype == DType::I32);
  CHECK(graph.outputs[0].host_dtype == DType::I64);

  const ValueId overflows = b.add(x, large);
  CHECK_THROWS_WITH(simplified(b, overflows), contains("'large'"));
}

TEST_CASE("Narrow integers are widened, and wrap where they can overflow") {
  GraphBuilder b;
  const ValueId x = b.input("x", {DType::U8, {4}});
  const ValueId sum = b.add(x, x);
  const ValueId larger = b.max(x, x);
  CHECK_THAT(to_string(simplified(b, sum)), contains("'y': u32[4] = bit_and"));
  CHECK(count_nodes<prim::Elementwise>(simplified(b, larger)) == 1);
}

TEST_CASE("Dead nodes and empty results cost nothing, but inputs stay") {
  GraphBuilder b;
  const ValueId x = b.input("x", {DType::F32, {4}});
  const ValueId none = b.select(b.mul(x, x), 0, {prim::Select::Kind::Largest, 0}).values;
  CHECK(to_string(simplified(b, none)) ==
        "%0 'x': f32[4] = input\n"
        "%1 'y': f32[0] = constant\n"
        "output 'y': f32 = %1\n");
}
