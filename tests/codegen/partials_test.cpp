#include "codegen/ops/partials.h"

#include "codegen/link/link.h"
#include "codegen/ops/scopes/ports.h"
#include "tests/codegen/test_graph.h"

namespace ipusim::test {
namespace {

using enum DType;

/// One group for each entry of `tiles`, each with a [planes][rows][columns] part of the result.
struct Case {
  std::vector<std::vector<int32_t>> tiles;
  Shape part;
  int64_t gap = 0;  ///< elements after each row, and rows after each plane
  DType from = F32;
  DType to = F32;
};

/// Sums random partials, checks the result, and returns the steps that it took.
RunRecord check_sum(const Case& c) {
  const int64_t depth = std::ranges::max(c.tiles, {}, &std::vector<int32_t>::size).size();
  const int64_t part = element_count(c.part);
  const Shape shape{std::ssize(c.tiles), c.part[0], c.part[1], c.part[2]};
  const TensorType type{c.from, {depth, shape[0], shape[1], shape[2], shape[3]}};
  std::mt19937 random(1);
  const Numbers numbers = random_numbers(random, type, -2000, 2000);

  Layout layout;
  std::vector<PartialGroup> groups;
  Numbers expected(element_count(shape));
  for (int64_t g = 0; g < shape[0]; ++g) {
    groups.push_back({box({g, 0, 0, 0}, {1, shape[1], shape[2], shape[3]}), c.tiles[g]});
    Piece spaced = groups.back().region;
    const int64_t row = shape[3] + c.gap;
    for (Axis& axis : spaced.axes) {
      axis.stride = std::array<int64_t, 3>{(shape[2] + c.gap) * row, row, 1}[axis.dim - 1];
    }
    for (int64_t p = 0; p < std::ssize(c.tiles[g]); ++p) {
      layout.push_back({c.tiles[g][p], {in_partial(spaced, p)}});
      for (int64_t i = g * part; i < (g + 1) * part; ++i) {
        expected[i] += numbers[p * std::ssize(expected) + i];
      }
    }
  }

  GraphBuilder graph;
  const ValueId input = graph.input("partials", type);
  const ValueId sum = graph.input("unused", {c.to, shape});
  graph.output("sum", sum);
  Graph ports = graph.graph();
  ports.inputs.pop_back();
  Program program(with_tiles(load_target("mk2"), 100));
  Lowering lowering(ports, program, 1);
  lowering.place(input, layout);
  Ports host(lowering);
  host.receive_inputs({});
  lowering.define(sum, {c.to, shape,
                        combine_partials(program, lowering.tensor(input), groups,
                                         prim::ReduceOp::Sum, c.to, program.add_label("sum"))
                            .pieces});
  for (const Piece& piece : lowering.tensor(sum).pieces) {
    REQUIRE(piece.end_offset() - piece.offset == piece.elements());
  }
  host.send_outputs({});

  const RunResult result = Device(std::make_shared<const Executable>(link_chip(program).executable))
                               .run({{"partials", tensor_of(type, numbers)}});
  require_same(numbers_in(result.outputs.at("sum")), rounded_to(c.to, expected));
  return result.record;
}

TEST_CASE("Groups of any size are combined, whichever tiles they share") {
  const auto [from, to] = GENERATE(std::pair(F32, F32), std::pair(F32, F16), std::pair(F16, F32),
                                   std::pair(F16, F16), std::pair(I32, I32));
  const Shape part = GENERATE(Shape{1, 1, 1}, Shape{2, 3, 5}, Shape{1, 7, 6}, Shape{3, 17, 16});
  const int64_t gap = GENERATE(0, 1, 2);
  CAPTURE(to_string(from), to_string(to), part, gap);
  std::vector<int32_t> many;
  for (int32_t tile = 99; tile >= 30; --tile) many.push_back(tile);
  check_sum({{{3}, {3, 4}, {5, 5, 3, 5}, many}, part, gap, from, to});
}

TEST_CASE("A lone partial is rounded straight from where it lies") {
  const RunRecord record = check_sum({{{0}, {1}}, {3, 17, 16}, 2, F32, F16});
  std::vector<std::string> names;
  for (const StepRecord& step : record.steps) {
    if (step.label.name != "control") names.push_back(step.label.name);
  }
  CHECK(names == std::vector<std::string>{"inputs", "combine partials", "outputs"});
}

}  // namespace
}  // namespace ipusim::test
