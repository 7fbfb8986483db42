#include "tests/codegen/test_graph.h"

namespace ipusim::test {
namespace {

using Values = GraphBuilder::Values;

std::shared_ptr<const Executable> compiled(const GraphBuilder& builder, int tiles) {
  return std::make_shared<const Executable>(
      compile(simplify(builder.graph()), with_tiles(load_target("mk2"), tiles)));
}

TEST_CASE("carried values change together") {
  TestGraph g;
  const TensorType type{GENERATE(DType::F16, DType::I32), {301}};
  const ValueId a = g.feed(type, Numbers(301, 0));
  const ValueId b = g.feed(type, Numbers(301, 1));
  const Values last = g.repeat(
      10, {a, b, a}, [&](const Values& x) { return Values{x[1], g.add(x[0], x[1]), x[2]}; });
  g.expect(last[0], Numbers(301, 55));
  g.expect(last[1], Numbers(301, 89));
  g.expect(last[2], Numbers(301, 0));
  g.expect(b, Numbers(301, 1));
  g.run(GENERATE(1, 7));
}

TEST_CASE("a carried value may be a view of itself") {
  TestGraph g;
  const ValueId x = g.feed({DType::F32, {2, 2}}, {1, 2, 3, 4});
  const Values last =
      g.repeat(3, {x}, [&](const Values& v) { return Values{g.transpose(v[0], {1, 0})}; });
  g.expect(last[0], {1, 3, 2, 4});
  g.run(4);
}

TEST_CASE("a loop runs while its condition, computed on the tiles, holds") {
  const double count = GENERATE(0, 1, 5);
  TestGraph g;
  const ValueId left = g.feed({DType::I32, {}}, {count});
  const ValueId x = g.feed({DType::F32, {200}}, Numbers(200, 1));
  const Values last = g.repeat_while({g.cast(left, DType::Bool), left, x}, [&](const Values& v) {
    const ValueId next = g.add(v[1], g.full_like(v[1], -1));
    return Values{g.cast(next, DType::Bool), next, g.add(v[2], v[2])};
  });
  g.expect(last[2], Numbers(200, std::pow(2, count)));
  g.run(GENERATE(1, 5));
}

TEST_CASE("only the chosen branch gives the results, inside a loop too") {
  const double choice = GENERATE(0, 1);
  TestGraph g;
  const ValueId condition = g.feed({DType::Bool, {1}}, {choice});
  const ValueId x = g.feed({DType::F32, {500}}, Numbers(500, 3));
  const Values last = g.repeat(2, {x}, [&](const Values& v) {
    return g.branch(
        condition, [&] { return Values{g.mul(v[0], x)}; },
        [&] { return Values{g.full_like(x, 7)}; });
  });
  g.expect(last[0], Numbers(500, choice != 0 ? 27 : 7));
  g.run(GENERATE(1, 6));
}

TEST_CASE("state lasts from run to run, and ports in a loop move once a trip") {
  GraphBuilder g;
  const TensorType type{DType::F32, {2}};
  const ValueId sum =
      g.state("sum", type, std::make_shared<const HostTensor>(tensor_of(type, {1, 2})));
  g.repeat(3, {}, [&](const Values&) {
    g.assign(sum, g.add(sum, g.input("x", type)));
    g.output("before", sum);
    return Values{};
  });
  g.output("after", sum);
  Device device(compiled(g, 3));
  const NamedTensors inputs{{"x", tensor_of({DType::F32, {3, 2}}, {10, 20, 30, 40, 50, 60})}};
  const NamedTensors first = device.run(inputs).outputs;
  require_same(numbers_in(first.at("before")), {1, 2, 11, 22, 41, 62});
  require_same(numbers_in(first.at("after")), {91, 122});
  device.run(inputs);
  require_same(numbers_in(device.read_variable("sum")), {181, 242});
  device.write_variable("sum", tensor_of(type, {0, 0}));
  require_same(numbers_in(device.run(inputs).outputs.at("after")), {90, 120});
}

TEST_CASE("a program's size does not depend on its trip count") {
  const auto size = [](int64_t trips) {
    GraphBuilder g;
    const ValueId x = g.input("x", {DType::F32, {100}});
    g.output("y", g.repeat(trips, {x}, [&](const Values& v) { return Values{g.add(v[0], x)}; })[0]);
    return compiled(g, 1)->tiles[0].peak_bytes;
  };
  CHECK(size(2) == size(100000));
}

}  // namespace
}  // namespace ipusim::test
