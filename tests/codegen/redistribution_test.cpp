// Moves numbered elements between random layouts, on simulated tiles.
#include "codegen/layout/redistribution.h"

#include <numeric>

#include "codegen/layout/host_mapping.h"
#include "codegen/layout/views.h"
#include "codegen/link/link.h"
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

  HostTensor run(const DistributedTensor& result) {
    add_stream("out", result, false);
    program.steps.push_back({HostCopy{{1}}, "outputs"});
    Device device(std::make_shared<const Executable>(link_chip(program).executable),
                  {EngineKind::Reference});
    return device.run({{"in", given}}).outputs.at("out");
  }

  Program program;
  int32_t label;
  HostTensor given;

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
