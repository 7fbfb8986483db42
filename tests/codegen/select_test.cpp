#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <tuple>

#include "codegen/compile.h"
#include "graph/builder.h"
#include "graph/passes/simplify.h"
#include "sim/device.h"
#include "support/error.h"
#include "support/float_formats.h"
#include "tests/catch.h"

namespace ipusim {
namespace {

using Kind = prim::Select::Kind;
using Bits = std::vector<uint32_t>;

constexpr DType kTypes[] = {DType::F32, DType::F16, DType::I32, DType::U32};

double number_of(DType dtype, uint32_t bits) {
  if (dtype == DType::F32) return std::bit_cast<float>(bits);
  if (dtype == DType::F16) return half_to_float(static_cast<uint16_t>(bits));
  return dtype == DType::I32 ? static_cast<double>(static_cast<int32_t>(bits)) : bits;
}

/// The indices that `select` must choose from a row, by a stable sort of doubles.
std::vector<int32_t> expected_indices(const std::vector<double>& row, const prim::Select& select) {
  const auto less = [&](int32_t a, int32_t b) {
    return std::isnan(row[b]) ? !std::isnan(row[a]) : row[a] < row[b];
  };
  std::vector<int32_t> order(row.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int32_t a, int32_t b) {
    return select.kind == Kind::Largest ? less(b, a) : less(a, b);
  });
  if (select.kind == Kind::Median) {
    const auto nan = std::ranges::find_if(order, [&](int32_t i) { return std::isnan(row[i]); });
    return {nan != order.end() ? *nan : order[(row.size() - 1) / 2]};
  }
  order.resize(select.k);
  if (!select.sorted) std::ranges::sort(order);
  return order;
}

enum class Data { AnyBits, Numbers, Extremes, FewValues, Rising, Falling };

uint32_t draw(std::mt19937& random, DType dtype, Data data, uint32_t position) {
  const int shift = dtype == DType::F16 ? 16 : 0;
  const uint32_t infinity = dtype == DType::F16 ? kHalfInfinity : kFloatInfinity;
  const uint32_t sign = kFloatSign >> shift;
  const uint32_t any = static_cast<uint32_t>(random()) >> shift;
  const uint32_t extremes[] = {0, 1, infinity - 1, infinity, infinity + 1, sign - 1};
  if (data == Data::AnyBits) return any;
  if (data == Data::Numbers) return (any & sign) | (any & ~sign) % (infinity + 1);
  if (data == Data::Extremes) return (any & sign) | extremes[any % 6];
  if (data == Data::FewValues) return any & (sign | 1);
  return (data == Data::Rising ? position : infinity - position) % infinity;
}

struct Case {
  DType dtype = DType::F32;
  int64_t rows = 1;
  int64_t columns = 1;
  prim::Select select{Kind::Median};
  int tiles = 1;
  int64_t tile_bytes = 256 * 1024;
  Data data = Data::Numbers;
  bool is_placed = false;  ///< the operand lies where an earlier op left it
  int workers = 6;
};

HostTensor tensor_of(const Case& c, const Bits& bits) {
  HostTensor tensor = HostTensor::zeros({c.dtype, {c.rows, std::ssize(bits) / c.rows}});
  const int size = size_of(c.dtype);
  for (size_t i = 0; i < bits.size(); ++i) std::memcpy(&tensor.bytes[i * size], &bits[i], size);
  return tensor;
}

Executable compile_case(const Case& c) {
  GraphBuilder builder;
  builder.begin_origin({"select", "Select"});
  const int64_t hidden = c.is_placed ? 1 : 0;
  const ValueId input = builder.input("x", {c.dtype, {c.rows + hidden, c.columns}});
  const ValueId x = builder.slice(input, {0, 0}, {c.rows, c.columns});
  const SelectResult result = builder.select(x, 1, c.select);
  builder.output("values", result.values);
  builder.output("indices", result.indices);
  Target target = with_tile_bytes(with_tiles(load_target("mk1"), c.tiles), c.tile_bytes);
  target.workers = c.workers;
  return compile(simplify(builder.graph()), target);
}

/// Requires the right bits and indices, and returns the plan.
std::string check(const Case& c) {
  const auto executable = std::make_shared<const Executable>(compile_case(c));
  const std::string plan = executable->ops.at(0).plan;
  CAPTURE(to_string(c.dtype), c.rows, c.columns, c.select.kind, c.select.k, c.select.sorted,
          c.tiles, c.tile_bytes, c.data, c.is_placed, c.workers, plan);

  std::mt19937 random(static_cast<uint32_t>(c.rows * 31 + c.columns));
  Bits bits;
  Bits values;
  std::vector<int32_t> indices;
  for (int64_t row = 0; row < c.rows; ++row) {
    std::vector<double> numbers;
    for (uint32_t column = 0; column < c.columns; ++column) {
      bits.push_back(draw(random, c.dtype, c.data, column));
      numbers.push_back(number_of(c.dtype, bits.back()));
    }
    for (const int32_t index : expected_indices(numbers, c.select)) {
      indices.push_back(index);
      values.push_back(bits[row * c.columns + index]);
    }
  }
  HostTensor x = tensor_of(c, bits);
  if (c.is_placed) x.bytes.resize(++x.type.shape[0] * c.columns * size_of(c.dtype));

  const RunResult result = Device(executable).run({{"x", x}});
  const bool indices_match =
      std::ranges::equal(result.outputs.at("indices").as<int32_t>(), indices);
  const bool values_match = result.outputs.at("values") == tensor_of(c, values);
  REQUIRE(indices_match);
  REQUIRE(values_match);
  return plan;
}

bool mentions(const std::string& plan, const std::string& words) {
  return plan.find(words) != std::string::npos;
}

TEST_CASE("random selections match a stable sort") {
  std::mt19937 random(1);
  const auto one_of = [&](std::initializer_list<int> options) {
    return options.begin()[random() % options.size()];
  };
  const auto up_to = [&](int64_t limit) { return 1 + static_cast<int64_t>(random() % limit); };
  for (int i = 0; i < 300; ++i) {
    Case c{kTypes[random() % 4], up_to(one_of({1, 3, 40}))};
    c.columns = up_to(one_of({10, 200, 4000}) / up_to(c.rows) + 1);
    c.select.kind = static_cast<Kind>(random() % 3);
    if (c.select.kind != Kind::Median) {
      c.select.k = up_to(std::min<int64_t>(c.columns, one_of({2, 12, 4000})));
      c.select.sorted = one_of({0, 1}) == 1;
    }
    c.tiles = one_of({1, 2, 7, 24, 150});
    c.data = static_cast<Data>(random() % 6);
    c.is_placed = one_of({0, 0, 1}) == 1;
    c.workers = one_of({1, 4, 6, 6, 6});
    check(c);
  }
}

TEST_CASE("counting finds the median among ties, zeros and NaNs") {
  const DType dtype = kTypes[GENERATE(range(0, 4))];
  const auto data = static_cast<Data>(GENERATE(range(0, 6)));
  const auto [rows, columns, tiles] =
      GENERATE(std::tuple(9, 2001, 1), std::tuple(3, 5003, 5), std::tuple(1, 60'001, 150));
  CHECK(
      mentions(check({dtype, rows, columns, {Kind::Median}, tiles, 256 * 1024, data}), "counting"));
}

TEST_CASE("a sort or a large k spreads its result over tiles that cannot each hold it") {
  const DType dtype = GENERATE(DType::F16, DType::I32);
  const int64_t k = GENERATE(4097, 9001);
  const bool sorted = GENERATE(true, false);
  const Data data = GENERATE(Data::AnyBits, Data::Extremes);
  check({dtype, 1, 9001, {Kind::Largest, k, sorted}, 21, 32 * 1024, data});
}

TEST_CASE("a tile with little memory to spare works in passes") {
  constexpr int64_t kBytes = 64 * 1024;
  const bool is_placed = GENERATE(false, true);
  CHECK(mentions(
      check({DType::F32, 1, 9001, {Kind::Smallest, 300}, 2, kBytes, Data::Numbers, is_placed}),
      "columns at a time"));
  CHECK(mentions(check({DType::F16, 1001, 15, {Kind::Median}, 1, kBytes, Data::AnyBits, is_placed}),
                 "rows at a time"));
}

TEST_CASE("a k that is as large as a tile's share needs no copy of that share") {
  const int64_t k = GENERATE(5501, 8001);
  const bool sorted = GENERATE(true, false);
  const Data data = GENERATE(Data::Numbers, Data::FewValues, Data::Rising);
  CHECK(mentions(check({DType::F32, 1, 90'001, {Kind::Largest, k, sorted}, 11, 128 * 1024, data}),
                 "through the network"));
}

TEST_CASE("rows that would not fit whole share their tiles") {
  check({DType::F32, 5, 9001, {Kind::Largest, 20}, 4, 64 * 1024});
  check({DType::F32, 5, 9001, {Kind::Median}, 4, 64 * 1024});
}

TEST_CASE("an operand that lies in whole rows is read in place") {
  Case c{DType::F32, 63, 100, {Kind::Largest, 3}, 8};
  c.is_placed = true;
  CHECK(!mentions(check(c), "gathered"));
}

TEST_CASE("a sort that cannot fit is refused") {
  CHECK_THROWS_AS(compile_case({DType::F32, 1, 20'000, {Kind::Largest, 20'000}, 2, 64 * 1024}),
                  OutOfMemoryError);
}

}  // namespace
}  // namespace ipusim
