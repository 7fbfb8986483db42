#include "tests/codegen/test_graph.h"

namespace ipusim::test {
namespace {

TEST_CASE("The gradient of a lookup lies like its table") {
  constexpr int64_t kWidth = 24;
  const TensorType type{DType::F32, {1, 3000, kWidth}};
  const Numbers tokens{2999, 0, 17, 17, 1500};
  std::mt19937 random(1);
  const Numbers numbers = random_numbers(random, type, -9, 9);
  Numbers expected(numbers.size());
  for (const double token : tokens) {
    const int64_t first = static_cast<int64_t>(token) * kWidth;
    for (int64_t i = first; i < first + kWidth; ++i) expected[i] += numbers[i];
  }

  TestGraph g;
  const ValueId table = g.feed(type, numbers);
  const ValueId indices = g.feed({DType::I32, {1, 5}}, tokens);
  g.begin_origin({"lookup", "Gather"});
  const ValueId rows = g.gather(table, indices);
  g.begin_origin({"gradient", "Scatter"});
  g.expect(g.scatter(g.full(type, 0), indices, rows, {prim::ScatterOp::Add}), expected);
  const RunResult result = g.run(64);
  CHECK_THAT(op_named(result, "lookup").label.plan, Catch::Contains("owners"));
  CHECK(op_named(result, "gradient").label.plan == op_named(result, "lookup").label.plan);
}

TEST_CASE("Rows are gathered and scattered within each outer entry") {
  const DType dtype = GENERATE(DType::F32, DType::F16, DType::I32);
  std::mt19937 random(2);
  for (int trial = 0; trial < 12; ++trial) {
    const auto up_to = [&](int most) { return static_cast<int64_t>(1 + random() % most); };
    const int64_t outer = up_to(9);
    const auto length = static_cast<int>(up_to(trial % 2 == 0 ? 8 : 900));
    const int64_t count = up_to(trial % 3 == 0 ? 300 : 8);
    const int64_t inner = up_to(14);
    const TensorType type{dtype, {outer, length, inner}};
    const TensorType index_type{DType::I32, {outer, count}};
    const Numbers data = random_numbers(random, type, -3, 3);
    const Numbers indices = random_numbers(random, index_type, -length, length - 1);
    Numbers doubled = data;
    for (double& number : doubled) number *= 2;
    Numbers rows;
    Numbers sums = doubled;
    for (int64_t j = 0; j < outer * count; ++j) {
      const int64_t row = j / count * length + (static_cast<int64_t>(indices[j]) + length) % length;
      for (int64_t i = row * inner; i < (row + 1) * inner; ++i) {
        rows.push_back(doubled[i]);
        sums[i] += doubled[i];
      }
    }

    // Computed data already lies somewhere, unlike an input.
    TestGraph g;
    const ValueId input = g.feed(type, data);
    const ValueId x = g.add(input, input);
    const ValueId places = g.feed(index_type, indices);
    const ValueId gathered = g.gather(x, places);
    g.expect(gathered, rows);
    g.expect(g.scatter(x, places, gathered, {prim::ScatterOp::Add}), sums);
    CAPTURE(to_string(type), count);
    g.run(trial < 6 ? 7 : 64);
  }
}

}  // namespace
}  // namespace ipusim::test
