#include <limits>

#include "tests/codegen/test_graph.h"

namespace ipusim::test {
namespace {

using enum DType;
using prim::ReduceOp;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

double combine(ReduceOp op, double x, double y) {
  if (op == ReduceOp::Sum) return x + y;
  if (op == ReduceOp::Product) return x * y;
  if (std::isunordered(x, y)) return kNan;
  return op == ReduceOp::Max ? std::max(x, y) : std::min(x, y);
}

Numbers reference(ReduceOp op, const TensorType& type, const Numbers& x,
                  const std::vector<int>& axes) {
  Shape kept = type.shape;
  for (const int axis : axes) kept[axis] = 1;
  const std::vector<int64_t> from = row_major_strides(type.shape);
  const std::vector<int64_t> to = row_major_strides(kept);
  Numbers result(element_count(kept), std::array{0.0, 1.0, -kInf, kInf}[static_cast<int>(op)]);
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    int64_t index = 0;
    for (size_t dim = 0; dim < kept.size(); ++dim) index += i / from[dim] % kept[dim] * to[dim];
    result[index] = combine(op, result[index], x[i]);
  }
  return rounded_to(type.dtype, result);
}

/// Numbers whose sums and products are exact in f32, in any order.
Numbers exact_operands(std::mt19937& random, ReduceOp op, const TensorType& type) {
  if (op == ReduceOp::Sum) return random_numbers(random, type, -9, 9);
  if (op != ReduceOp::Product) return random_numbers(random, type, -2000, 2000);
  Numbers numbers = random_numbers(random, type, -1, 1);
  std::ranges::replace(numbers, 0, 1);
  for (int i = 0; i < 6; ++i) numbers[random() % numbers.size()] = 3;
  return numbers;
}

/// `spread` has an elementwise op lay the operand out first, with no regard for the axes.
void check(ReduceOp op, const TensorType& type, const std::vector<int>& axes, int tiles,
           bool spread = false) {
  CAPTURE(op, to_string(type), axes, spread);
  std::mt19937 random(tiles);
  const Numbers numbers = exact_operands(random, op, type);
  TestGraph graph;
  ValueId x = graph.feed(type, numbers);
  if (spread) x = graph.max(x, x);
  graph.expect(graph.reduce(op, x, axes), reference(op, type, numbers, axes));
  graph.run(tiles);
}

TEST_CASE("Reductions are right for every op, type and alignment") {
  const ReduceOp op = GENERATE(ReduceOp::Sum, ReduceOp::Product, ReduceOp::Max, ReduceOp::Min);
  const DType dtype = GENERATE(F32, F16, I32, U32);
  for (const Shape& shape : {Shape{2, 8}, Shape{6, 10}, Shape{7, 3}, Shape{101, 52}}) {
    for (const std::vector<int>& axes : {std::vector{0}, {1}, {0, 1}}) {
      check(op, {dtype, shape}, axes, shape[0] > 100 ? 4 : 1);
    }
  }
}

TEST_CASE("Random axes of random shapes reduce on any number of tiles") {
  const unsigned seed = GENERATE(range(0U, 120U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  TensorType type{std::array{F32, F16, I32}[random() % 3]};
  std::vector<int> axes;
  const int rank = 1 + static_cast<int>(random() % 5);
  for (int dim = 0; dim < rank; ++dim) {
    const auto longest = static_cast<unsigned>(std::pow(30000, 1.0 / rank));
    type.shape.push_back(1 + static_cast<int64_t>(random() % longest));
    if (random() % 2 == 0) axes.push_back(dim);
  }
  if (axes.empty()) axes.push_back(rank - 1);
  const int tiles = std::array{1, 4, 7, 64}[random() % 4];
  check(seed % 3 == 0 ? ReduceOp::Max : ReduceOp::Sum, type, axes, tiles, seed % 2 == 0);
}

TEST_CASE("Partials from a whole chip are combined in stages") {
  check(ReduceOp::Sum, {F32, {800'003}}, {0}, 1472);
  check(ReduceOp::Sum, {F16, {2000, 70}}, {0}, 256);
}

TEST_CASE("Views are reduced where they lie") {
  const TensorType type{GENERATE(F32, F16), {3, 20, 9, 16}};
  std::mt19937 random(1);
  const Numbers numbers = random_numbers(random, type, -9, 9);
  TestGraph graph;
  const ValueId input = graph.feed(type, numbers);
  const ValueId blocked = graph.max(input, input);
  const ValueId image = graph.reshape(graph.transpose(blocked, {0, 3, 1, 2}), {48, 20, 9});
  const Numbers sums = reference(ReduceOp::Sum, type, numbers, {1, 2});
  graph.expect(graph.reduce(ReduceOp::Sum, image, {1, 2}), sums);
  const ValueId padded = graph.pad(image, {0, 1, 1}, {0, 1, 1});
  graph.expect(graph.reduce(ReduceOp::Sum, padded, {1, 2}), sums);
  const ValueId repeated = graph.broadcast(image, {5, 48, 20, 9});
  graph.expect(graph.reduce(ReduceOp::Min, repeated, {0, 2, 3}),
               reference(ReduceOp::Min, type, numbers, {1, 2}));
  for (const int tiles : {1, 3, 6, 7}) graph.run(tiles);
}

TEST_CASE("Max and Min keep a NaN, wherever it is") {
  constexpr int64_t kSide = 52;
  const TensorType type{GENERATE(F32, F16), {kSide + 1, kSide}};
  Numbers numbers(element_count(type.shape), 1);
  for (int64_t i = 0; i < kSide; ++i) numbers[i * kSide + i] = i % 5 == 4 ? kInf : kNan;
  TestGraph graph;
  const ValueId x = graph.feed(type, numbers);
  for (const ReduceOp op : {ReduceOp::Max, ReduceOp::Min}) {
    for (const std::vector<int>& axes : {std::vector{0}, {1}, {0, 1}}) {
      graph.expect(graph.reduce(op, x, axes), reference(op, type, numbers, axes));
    }
  }
  for (const int tiles : {1, 4}) graph.run(tiles);
}

TEST_CASE("Unsigned extremes use the top bit") {
  TestGraph graph;
  const ValueId x = graph.feed({U32, {4}}, {7, 4294967295, 2147483648, 3});
  graph.expect(graph.reduce(ReduceOp::Max, x, {0}), {4294967295});
  graph.expect(graph.reduce(ReduceOp::Min, x, {0}), {3});
  graph.run(1);
}

TEST_CASE("Bools reduce to any and all") {
  TestGraph graph;
  const ValueId x = graph.feed({Bool, {3, 3}}, {0, 0, 0, 1, 0, 1, 1, 1, 1});
  const auto rows = [&](ReduceOp op) {
    return graph.add_node(prim::Reduce{op, {1}}, {x}, {{Bool, {3}}}).front();
  };
  for (const ReduceOp op : {ReduceOp::Sum, ReduceOp::Max}) graph.expect(rows(op), {0, 1, 1});
  for (const ReduceOp op : {ReduceOp::Product, ReduceOp::Min}) graph.expect(rows(op), {0, 0, 1});
  graph.run(1);
}

TEST_CASE("Reducing nothing gives the identity") {
  TestGraph graph;
  const ValueId x = graph.feed({F16, {3, 0}}, {});
  graph.expect(graph.reduce(ReduceOp::Sum, x, {1}), {0, 0, 0});
  graph.expect(graph.reduce(ReduceOp::Product, x, {1}), {1, 1, 1});
  graph.expect(graph.reduce(ReduceOp::Max, x, {1}), {-kInf, -kInf, -kInf});
  graph.run(4);
}

TEST_CASE("An f16 sum is rounded once") {
  Numbers numbers(4001, 1);
  numbers[0] = 4096;
  TestGraph graph;
  graph.expect(graph.reduce(ReduceOp::Sum, graph.feed({F16, {4001}}, numbers), {0}), {8096});
  for (const int tiles : {1, 7}) graph.run(tiles);
}

TEST_CASE("A long f32 sum stays accurate") {
  constexpr int64_t kCount = 100'000;
  TestGraph graph;
  const ValueId x = graph.feed({F32, {kCount}}, Numbers(kCount, 0.1));
  graph.output("sum", graph.reduce(ReduceOp::Sum, x, {0}));
  // One accumulator would be out by 1.4.
  const double sum = numbers_in(graph.run(1).outputs.at("sum"))[0];
  CHECK(std::abs(sum - kCount * double{0.1F}) < 0.05);
}

}  // namespace
}  // namespace ipusim::test
