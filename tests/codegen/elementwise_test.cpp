#include <limits>

#include "tests/codegen/test_graph.h"

namespace ipusim::test {
namespace {

using enum DType;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

double apply(ElementwiseOp op, double x, double y) {
  if (op == ElementwiseOp::Add) return x + y;
  if (op == ElementwiseOp::Mul) return x * y;
  return std::isunordered(x, y) ? kNan : std::max(x, y);
}

Numbers apply(ElementwiseOp op, Numbers x, const Numbers& y) {
  for (size_t i = 0; i < x.size(); ++i) x[i] = apply(op, x[i], y[i]);
  return x;
}

/// What NumPy's `astype` gives for numbers in range.
Numbers cast(Numbers numbers, DType dtype) {
  if (is_float(dtype)) return rounded_to(dtype, numbers);
  for (double& number : numbers) number = dtype == Bool ? number != 0 : std::trunc(number);
  return numbers;
}

/// Random expressions over every type, with the numbers that each value must have.
class RandomExpression {
 public:
  RandomExpression(unsigned seed, int64_t elements) : random_(seed), shape_{elements} {}

  void grow() {
    const auto [x, numbers] = values_.empty() ? leaf(any_type()) : pick();
    const DType dtype = graph.dtype(x);
    if (dtype == Bool || random_() % 4 == 0) {
      const DType to = any_type();
      values_.push_back({graph.cast(x, to), cast(numbers, to)});
      return;
    }
    const Known y = random_() % 3 == 0 || values_.empty() ? leaf(dtype) : converted(pick(), dtype);
    auto op = std::array{ElementwiseOp::Add, ElementwiseOp::Mul, ElementwiseOp::Max}[random_() % 3];
    if (std::ranges::max(apply(op, numbers, y.numbers)) > 30000) {
      op = ElementwiseOp::Max;
    }
    values_.push_back(
        {graph.elementwise(op, {x, y.value}), cast(apply(op, numbers, y.numbers), dtype)});
  }

  /// Every value feeds the output, so many are live at once.
  void finish() {
    Known total = converted(values_.back(), F32);
    for (size_t i = 0; i < values_.size(); i += 3) {
      const Known term = converted(values_[i], F32);
      total = {graph.add(total.value, term.value),
               cast(apply(ElementwiseOp::Add, total.numbers, term.numbers), F32)};
    }
    graph.expect(total.value, total.numbers);
  }

  TestGraph graph;

 private:
  struct Known {
    ValueId value;
    Numbers numbers;
  };

  DType any_type() { return std::array{F32, F32, F16, F16, I32, U32, Bool}[random_() % 7]; }
  Known pick() { return values_[random_() % values_.size()]; }
  Known converted(const Known& x, DType dtype) {
    return {graph.cast(x.value, dtype), cast(x.numbers, dtype)};
  }

  Known leaf(DType dtype) {
    const TensorType type{dtype, shape_};
    Numbers numbers = random_numbers(random_, type, 0, 40);
    if (is_float(dtype)) {
      for (double& number : numbers) number /= 7;
      numbers = cast(numbers, dtype);
    }
    if (values_.empty() || random_() % 2 == 0) return {graph.feed(type, numbers), numbers};
    return {graph.full(type, numbers[0]), Numbers(numbers.size(), numbers[0])};
  }

  std::mt19937 random_;
  Shape shape_;
  std::vector<Known> values_;
};

TEST_CASE("Elementwise ops are right for every type and tail") {
  const DType dtype = GENERATE(F32, F16, I32, U32);
  const int64_t elements = GENERATE(1, 3, 97, 1001);
  CAPTURE(to_string(dtype), elements);
  std::mt19937 random(1);
  const TensorType type{dtype, {elements}};
  const Numbers x = random_numbers(random, type, -40, 40);
  const Numbers y = random_numbers(random, type, -40, 40);
  TestGraph graph;
  const std::vector operands{graph.feed(type, x), graph.feed(type, y)};
  for (const auto op : {ElementwiseOp::Add, ElementwiseOp::Mul, ElementwiseOp::Max}) {
    graph.expect(graph.elementwise(op, operands), apply(op, x, y));
  }
  for (const int tiles : {1, 7}) graph.run(tiles);
}

TEST_CASE("Integers wrap, and unsigned ones compare as such") {
  TestGraph graph;
  const ValueId x = graph.feed({U32, {3}}, {4294967295, 2147483648, 6});
  const ValueId y = graph.feed({U32, {3}}, {2, 5, 4294967292});
  graph.expect(graph.add(x, y), {1, 2147483653, 2});
  graph.expect(graph.mul(x, y), {4294967294, 2147483648, 4294967272});
  graph.expect(graph.max(x, y), {4294967295, 2147483648, 4294967292});
  graph.expect(graph.elementwise(ElementwiseOp::BitAnd, {x, y}), {2, 0, 4});
  graph.run(1);
}

TEST_CASE("Max keeps a NaN on either side") {
  const TensorType type{GENERATE(F32, F16), {7}};
  TestGraph graph;
  const ValueId x = graph.feed(type, {kNan, 1, kNan, -kInf, kInf, -2, 3});
  const ValueId y = graph.feed(type, {1, kNan, kNan, -5, 5, -2, -kInf});
  graph.expect(graph.max(x, y), {kNan, kNan, kNan, -5, kInf, -2, 3});
  graph.expect(graph.max(x, graph.full(type, 0)), {kNan, 1, kNan, 0, kInf, 0, 3});
  graph.expect(graph.max(graph.full(type, 0), x), {kNan, 1, kNan, 0, kInf, 0, 3});
  graph.run(1);
}

TEST_CASE("Cast converts between all types") {
  const DType from = GENERATE(F32, F16, I32, U32, Bool);
  CAPTURE(to_string(from));
  const Numbers numbers = cast({0, 0.25, 0.75, 1, 1.5, 2.5, 3.9, 2049, 2051, 60001, 7}, from);
  TestGraph graph;
  const ValueId x = graph.feed({from, {std::ssize(numbers)}}, numbers);
  for (const DType to : {F32, F16, I32, U32, Bool})
    graph.expect(graph.cast(x, to), cast(numbers, to));
  graph.run(1);
}

TEST_CASE("Cast handles signs and the ends of the ranges") {
  TestGraph graph;
  const ValueId floats = graph.feed({F32, {3}}, {-1.9, -2147483648.0, -0.5});
  graph.expect(graph.cast(floats, I32), {-1, -2147483648.0, 0});
  graph.expect(graph.cast(graph.feed({F32, {1}}, {4e9}), U32), {4e9});
  graph.expect(graph.cast(graph.feed({F32, {4}}, {-0.0, kNan, 1e-42, -kInf}), Bool), {0, 1, 1, 1});
  graph.expect(graph.cast(graph.feed({F32, {3}}, {kInf, -kInf, kNan}), F16), {kInf, -kInf, kNan});
  const ValueId integers = graph.feed({I32, {2}}, {-1, -16777217});
  graph.expect(graph.cast(integers, U32), {4294967295, 4278190079});
  graph.expect(graph.cast(integers, F32), {-1, -16777216});
  graph.expect(graph.cast(graph.feed({U32, {1}}, {4294967295}), F32), {4294967296});
  graph.run(1);
}

TEST_CASE("Fused ops round one by one, in one step, and all appear in the profile") {
  const TensorType type{F16, {5}};
  TestGraph graph;
  const ValueId large = graph.feed(type, Numbers(5, 2048));
  const ValueId one = graph.feed(type, Numbers(5, 1));
  graph.begin_origin({"up", "Add"});
  const ValueId sum = graph.add(large, one);
  graph.begin_origin({"down", "Add"});
  graph.expect(graph.add(sum, graph.full(type, -2048)), Numbers(5, 0));
  const RunResult result = graph.run(1);
  CHECK(op_named(result, "up").label.plan == "fused into down");
  CHECK(op_named(result, "up").flops == 5);
  CHECK(op_named(result, "down").flops == 5);
}

TEST_CASE("Random expressions survive spills and cuts") {
  const unsigned seed = GENERATE(range(0U, 60U));
  CAPTURE(seed);
  RandomExpression expression(seed, 1 + seed * 37 % 300);
  for (unsigned i = 0; i < 2 + seed; ++i) expression.grow();
  expression.finish();
  expression.graph.run(seed % 2 == 0 ? 1 : 4);
}

TEST_CASE("Operands may be broadcast, transposed and padded") {
  constexpr int64_t kRows = 61;
  constexpr int64_t kColumns = 45;
  const DType dtype = GENERATE(F32, F16);
  std::mt19937 random(2);
  const Numbers x = random_numbers(random, {dtype, {kColumns, kRows}}, -9, 9);
  const Numbers row = random_numbers(random, {dtype, {kColumns}}, -9, 9);
  const Numbers column = random_numbers(random, {dtype, {kRows - 2, 1}}, -9, 9);
  Numbers expected;
  for (int64_t r = 0; r < kRows; ++r) {
    for (int64_t c = 0; c < kColumns; ++c) {
      expected.push_back(2 * x[c * kRows + r] + row[c] * (r < 2 ? 0 : column[r - 2]));
    }
  }
  TestGraph graph;
  const ValueId input = graph.feed({dtype, {kColumns, kRows}}, x);
  const ValueId padded = graph.pad(graph.feed({dtype, {kRows - 2, 1}}, column), {2, 0}, {0, 0});
  const ValueId outer = graph.mul(graph.feed({dtype, {kColumns}}, row), padded);
  graph.expect(graph.add(outer, graph.transpose(graph.add(input, input), {1, 0})), expected);
  for (const int tiles : {1, 4, 64}) graph.run(tiles);
}

TEST_CASE("An array may be longer than the workers' hardware loops") {
  const TensorType type{I32, {6 * 4095 + 11}};
  std::mt19937 random(3);
  const Numbers x = random_numbers(random, type, -1000, 1000);
  TestGraph graph;
  const ValueId input = graph.feed(type, x);
  graph.expect(graph.mul(input, input), apply(ElementwiseOp::Mul, x, x));
  graph.run(1, "mk1");
}

TEST_CASE("An f32 add takes three slots a pair, as on silicon") {
  const auto cycles = [](int64_t elements) {
    const TensorType type{F32, {elements}};
    TestGraph graph;
    const ValueId x = graph.feed(type, Numbers(elements, 1));
    const ValueId y = graph.feed(type, Numbers(elements, 2));
    graph.begin_origin({"add", "Add"});
    graph.expect(graph.add(x, y), Numbers(elements, 3));
    return op_named(graph.run(1), "add").cycles;
  };
  // With all six workers busy, the tile issues one slot in each cycle.
  CHECK(cycles(2 * 960) - cycles(960) == 3 * 960 / 2);
}

}  // namespace
}  // namespace ipusim::test
