// Moves numbered elements between random layouts, on simulated tiles.
#include "codegen/layout/redistribution.h"

#include <numeric>

#include "codegen/codelets/copy.h"
#include "codegen/layout/host_mapping.h"
#include "codegen/layout/views.h"
#include "codegen/link/link.h"
#include "support/arithmetic.h"
#include "tests/codegen/random_layout.h"
#include "tests/codegen/test_graph.h"

namespace ipusim::test {
namespace {

class Mover {
 public:
  Mover(int tiles, const std::string& target = "mk2")
      : program(with_tiles(load_target(target), tiles)), label(program.add_label("data")) {
    program.steps.push_back({HostCopy{{0}}, "inputs"});
  }

  DistributedTensor input(const TensorType& type, const Layout& layout) {
    DistributedTensor tensor = assemble(type, layout, allocate(program, type.dtype, layout, label));
    add_stream("in", tensor, true);
    Numbers numbers(element_count(type.shape));
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<double>(1 + i % 2039);
    given = tensor_of(type, numbers);
    return tensor;
  }

  DistributedTensor move(const DistributedTensor& tensor, const Layout& layout) {
    Redistribution moves(program);
    const std::vector<Address> addresses = moves.gather(tensor, layout, label);
    moves.emit("move");
    return assemble({tensor.dtype, tensor.shape}, layout, addresses);
  }

  HostTensor run(const DistributedTensor& result, EngineKind engine = EngineKind::Reference) {
    add_stream("out", result, false);
    program.steps.push_back({HostCopy{{1}}, "outputs"});
    Device device(std::make_shared<const Executable>(link_chip(program).executable), {engine});
    const auto ran = device.run({{"in", given}});
    compute_cycles = ran.record.cycles.compute;
    return ran.outputs.at("out");
  }

  Program program;
  int32_t label;
  HostTensor given;
  int64_t compute_cycles = 0;

 private:
  void add_stream(const std::string& name, const DistributedTensor& tensor, bool is_input) {
    program.streams.push_back({map_to_host(program, tensor), is_input});
    program.streams.back().place.mapping.name = name;
  }
};

Layout random_layout(Dice& dice, const Shape& shape, int tiles) {
  Layout layout;
  for (const Piece& piece : random_tensor(dice, shape).pieces) {
    layout.push_back({static_cast<int32_t>(dice.between(0, tiles - 1)), {piece}});
  }
  return layout;
}

/// Copies within one array of a tile with 32 KiB, in elements. A negative `from` gives zeros.
/// Checks the result, and returns the cycles.
int64_t check_copy(DType dtype, int64_t from, int64_t to, const Loops& loops, EngineKind engine) {
  const int size = device_size_of(dtype);
  const int64_t length = 24 * 1024 / size;
  Mover mover(1);
  mover.program.target = with_tile_bytes(mover.program.target, 32 * 1024);
  const DistributedTensor array = mover.input({dtype, {length}}, {{0, {box({0}, {length})}}});
  const Address start{array.pieces[0].variable, 0};
  const LocalCopy copy{from < 0 ? Address{} : start + from * size, start + to * size, loops, size};
  mover.program.add("copy", copy_vertices(mover.program, {copy}));

  Numbers expected = numbers_in(mover.given);
  for (int64_t element = 0; element < Overlap{0, 0, loops}.elements(); ++element) {
    int64_t rest = element;
    int64_t read = from;
    int64_t written = to;
    for (const CopyLoop& loop : loops) {
      read += rest % loop.count * loop.from_stride;
      written += rest % loop.count * loop.to_stride;
      rest /= loop.count;
    }
    expected[written] = from < 0 ? 0 : expected[read];
  }
  REQUIRE(numbers_in(mover.run(array, engine)) == expected);
  return mover.compute_cycles;
}

/// Strides that keep the loops apart, in a random order and with random padding. Returns the span.
int64_t lay_out(Dice& dice, Loops& loops, int64_t CopyLoop::* stride, bool shuffles) {
  std::vector<size_t> order(loops.size());
  std::iota(order.begin(), order.end(), 0);
  if (shuffles) std::swap(order[0], order[dice.between(0, std::ssize(order) - 1)]);
  int64_t span = 1;
  for (const size_t index : order) {
    loops[index].*stride = span;
    span = round_up(span * loops[index].count, dice.pick({1, 4, 4, 8})) + dice.pick({0, 0, 4});
  }
  return span;
}

TEST_CASE("copies, fills and transposes are right in any bank, on both engines") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const DType dtype = dice.pick({DType::F16, DType::F32});
    Loops loops = {{dice.pick({3, 8, 18, 37, 48}), 0, 0}};
    for (const int count : {dice.pick({1, 2, 7, 8}), dice.pick({1, 1, 3}), dice.pick({1, 2})}) {
      loops.push_back({count, 0, 0});
    }
    const int64_t read = lay_out(dice, loops, &CopyLoop::from_stride, seed % 3 == 0);
    const int64_t written = lay_out(dice, loops, &CopyLoop::to_stride, false);
    if (seed % 5 == 0) loops[dice.between(0, 1)].from_stride = 0;
    const int64_t spare = 24 * 1024 / device_size_of(dtype) - read - written - 16;
    if (spare < 0) continue;
    const int64_t grain = dice.pick({1, 4, 4, 4});
    const int64_t from = round_down(dice.between(0, spare), grain);
    const int64_t to = round_up(from + read + dice.between(0, 8), grain);
    const auto cycles = [&](EngineKind engine) {
      return check_copy(dtype, seed % 11 == 0 ? -1 : from, to, loops, engine);
    };
    REQUIRE(cycles(EngineKind::Reference) == cycles(EngineKind::Fast));
  }
}

TEST_CASE("long copies and fills store 8 bytes a cycle") {
  const DType dtype = GENERATE(DType::F16, DType::F32);
  const int64_t from_stride = GENERATE(0, 1);
  const int64_t per_double_word = 8 / device_size_of(dtype);
  const int64_t to = GENERATE(2000, 2001) * per_double_word;
  const auto cycles = [&](int64_t double_words) {
    return check_copy(dtype, 1200 * per_double_word, to,
                      {{double_words * per_double_word, from_stride, 1}}, EngineKind::Fast);
  };
  CHECK(cycles(720) - cycles(120) == 600);
}

TEST_CASE("a tensor arrives whole in any layout") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const int tiles = dice.pick({1, 2, 7});
    const TensorType type{dice.pick({DType::F16, DType::F16, DType::F32}), random_shape(dice)};
    Mover mover(tiles);
    const DistributedTensor source = mover.input(type, random_layout(dice, type.shape, tiles));
    REQUIRE(mover.run(mover.move(source, random_layout(dice, type.shape, tiles))) == mover.given);
  }
}

TEST_CASE("copies longer than the largest repeat count arrive") {
  const DType dtype = GENERATE(DType::F16, DType::F32);
  Mover mover(1, "mk1");
  const Shape shape{25001};
  Piece backwards = box({0}, {shape[0]});
  backwards.offset = shape[0] - 1;
  backwards.axes[0].stride = -1;
  const DistributedTensor source = mover.input({dtype, shape}, {{0, {box({0}, {shape[0]})}}});
  REQUIRE(mover.run(mover.move(source, {{0, {backwards}}})) == mover.given);
}

TEST_CASE("a tensor that lies as wanted is not copied") {
  Mover mover(2);
  const Layout layout{{0, {box({0, 0}, {3, 8})}}, {1, {box({3, 0}, {2, 8})}}};
  mover.move(mover.input({DType::F16, {5, 8}}, layout), layout);
  CHECK(mover.program.steps.size() == 1);
}

TEST_CASE("tiles that want the same elements share one message, and expand a broadcast") {
  Mover mover(5);
  const DistributedTensor row = mover.input({DType::F32, {1, 64}}, {{0, {box({0, 0}, {1, 64})}}});
  Layout layout;
  for (int32_t tile = 1; tile < 5; ++tile)
    layout.push_back({tile, {box({3 * tile - 3, 0}, {3, 64})}});
  const DistributedTensor result = mover.move(view::broadcast(row, {12, 64}), layout);
  CHECK_THAT(to_string(mover.program), contains("64 words in 1 messages to 4 receivers"));
  const Numbers numbers = numbers_in(mover.run(result));
  for (size_t i = 0; i < numbers.size(); ++i)
    REQUIRE(numbers[i] == static_cast<double>(1 + i % 64));
}

}  // namespace
}  // namespace ipusim::test
