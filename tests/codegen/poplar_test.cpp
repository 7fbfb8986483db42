#include <random>

#include "codegen/poplar/elements.h"
#include "codegen/poplar/graph.h"
#include "isa/tile_symbols.h"
#include "support/error.h"
#include "tests/codegen/test_graph.h"

namespace ipusim::poplar {
namespace {

using test::Numbers;
using test::numbers_in;
using test::tensor_of;

constexpr const char* kScale = R"(
        ld32 $m0, $mvertex_base, $mzero, x
        ld32 $m1, $mvertex_base, $mzero, x_size
        ld32 $a1, $mvertex_base, $mzero, factor
        get $m2, $WSR
next:   cmpult $m3, $m2, $m1
        brz $m3, done
        ld32 $a0, $m0, $mzero, $m2
        f32mul $a0, $a0, $a1
        st32 $a0, $m0, $mzero, $m2
        add $m2, $m2, WORKERS
        bri next
done:   exitz $mzero
)";

struct Scaler {
  Graph graph{with_tiles(load_target("mk2"), 2)};
  Tensor x = graph.add_variable(DType::F32, {2, 3}, "x");
  Codelet scale = graph.add_codelet_source(
      "scale", kScale, {Field::in_out("x", DType::F32), Field::scalar("factor", DType::F32)});
  ComputeSet scales = graph.add_compute_set("scales");
};

TEST_CASE_METHOD(Scaler, "poplar: vertices, copies and repeats run on both engines") {
  graph.map_linearly(x);
  graph.add_vertex(scales, scale, 1, {{"x", x.at(0, 1)}, {"factor", 2}});
  graph.add_vertex(scales, scale, 0, {{"x", x.slice(1, 3, 1)}, {"factor", -0.5}});
  const Sequence body{Execute{scales}, Copy{concat({x[1], x[0]}), x}};
  const auto program = std::make_shared<const Executable>(
      graph.compile({HostInput{"in", x}, Repeat{3, body}, HostOutput{"out", x.transpose({1, 0})}}));

  Device device(program, {.engine = GENERATE(EngineKind::Fast, EngineKind::Reference)});
  const RunResult result = device.run({{"in", tensor_of(x.type(), {1, 8, 16, 2, 24, 32})}});
  CHECK(result.outputs.at("out").type.shape == Shape{3, 2});
  CHECK(numbers_in(result.outputs.at("out")) == Numbers{16, 8, -3, -1, -4, -2});
  CHECK(numbers_in(device.read_variable("x")) == Numbers{16, -3, -4, 8, -1, -2});
}

TEST_CASE_METHOD(Scaler, "poplar: tools find a vertex's own variable and its source") {
  graph.set_tile_mapping(x, 0);
  for (const int row : {0, 1}) graph.add_vertex(scales, scale, 0, {{"x", x[row]}, {"factor", 2}});
  const Executable program = graph.compile({Execute{scales}});
  const TileSymbols symbols = unpack_symbols(program, 0);
  REQUIRE(symbols.variables.size() == 2);
  CHECK(program.symbol_names[symbols.variables[1].name] == "x f32[2,3]");
  REQUIRE(symbols.vertices.size() == 2);
  CHECK(symbols.vertices[0].variables == std::vector<uint32_t>{0});
  CHECK(symbols.vertices[1].variables == std::vector<uint32_t>{1});
  const auto blob = std::ranges::find(program.blobs, "scale", &Blob::name);
  REQUIRE(blob != program.blobs.end());
  CHECK(blob->source.describe(4) == "scale:3");
}

TEST_CASE_METHOD(Scaler, "poplar: a mistake throws, and leaves the graph as it was") {
  CHECK_THROWS_WITH(x.slice(1, 4, -1), "the slice 1:4 does not lie within axis -1 of f32[2,3]");
  CHECK_THROWS_AS(x.strided(1, 3, -1, 1), Error);
  CHECK_THROWS_AS(x.broadcast({1 << 20, 2, 3}), OutOfMemoryError);
  CHECK_THROWS_AS(Tensor({}).shape(), Error);
  CHECK_THROWS_AS(graph.add_constant({{DType::F32, {2}}, {}}, "short"), Error);
  CHECK_THROWS_AS(graph.add_vertex(scales, scale, 0, {{"x", x}, {"factor", 1e99}}), Error);
  graph.add_vertex(scales, scale, 0, {{"x", x}, {"factor", 1}});
  CHECK_THROWS_WITH(graph.compile({Execute{scales}}),
                    "x[0,0] has no tile; give every element of 'x' one, with set_tile_mapping or "
                    "map_linearly");
  graph.map_linearly(x);
  CHECK_NOTHROW(validate(graph.compile({Execute{scales}})));
}

TEST_CASE("poplar: an element map agrees with an array") {
  constexpr int64_t kSize = 40;
  std::mt19937 random(1);
  const auto draw = [&](int64_t count) { return static_cast<int64_t>(random() % count); };
  ElementMap map;
  std::vector<int32_t> values(kSize, -1);
  for (int round = 0; round < 200; ++round) {
    const int64_t begin = draw(kSize);
    const int64_t end = std::min(kSize, begin + 1 + draw(6));
    const auto value = static_cast<int32_t>(draw(3));
    map.assign(Elements{{begin, end}}, value);
    std::fill(values.begin() + begin, values.begin() + end, value);

    const int64_t from = draw(kSize);
    const auto first =
        std::find_if(values.begin() + from, values.end(), [](int x) { return x >= 0; });
    const auto run = map.first_in(ElementRange{from, kSize});
    REQUIRE(run.has_value() == (first != values.end()));
    if (!run) continue;
    const auto last = std::find_if(first, values.end(), [&](int x) { return x != *first; });
    REQUIRE(run->value == *first);
    REQUIRE(run->range.begin == first - values.begin());
    REQUIRE(run->range.end == last - values.begin());
  }
}

}  // namespace
}  // namespace ipusim::poplar
