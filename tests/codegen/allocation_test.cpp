#include "codegen/link/allocation.h"

#include "codegen/link/link.h"
#include "support/error.h"
#include "tests/catch.h"
#include "tests/codegen/random_layout.h"

namespace ipusim::test {
namespace {

struct OneTile : Program {
  OneTile() : Program(with_tiles(load_target("mk2"), 1)) {}

  Address add(const std::string& name, int64_t bytes) {
    return add_variable(0, bytes, add_label(name));
  }
  void use(std::vector<StateWord> addresses) {
    Program::add("use", ComputeSet{{{0, &codelet, std::move(addresses)}}});
  }

  Codelet codelet;
};

TEST_CASE("variables share memory only when they are never live together") {
  Dice dice(1);
  OneTile program;
  std::vector<Address> all;
  for (int step = 0; step < 200; ++step) {
    all.push_back(program.add("v", dice.between(1, 20000)));
    program.use({all.back(), all[dice.between(std::max(0, step - 8), step)]});
  }
  const Allocation allocation = allocate_memory(program);
  const auto end = [&](size_t i) { return allocation.addresses[i] + program.variables[i].bytes; };
  for (size_t a = 0; a < all.size(); ++a) {
    for (size_t b = a + 1; b < all.size() && allocation.ranges[a].contains(static_cast<int>(b));
         ++b) {
      REQUIRE((end(a) <= allocation.addresses[b] || end(b) <= allocation.addresses[a]));
    }
  }
  const TileAllocation& tile = allocation.tiles[0];
  CHECK(program.target.memory_end() - tile.lowest < tile.peak_bytes * 5 / 4);
}

TEST_CASE("what enters a loop lives through all of it") {
  OneTile program;
  const Address outer = program.add("outer", 8);
  const Address inner = program.add("inner", 8);
  program.use({outer});
  program.begin_repeat(2);
  program.use({outer});
  program.use({inner});
  program.end_repeat();
  const Allocation allocation = allocate_memory(program);
  CHECK(allocation.ranges[outer.variable].last == 4);
  CHECK(allocation.ranges[inner.variable].first == 3);
  CHECK(allocation.addresses[outer.variable] != allocation.addresses[inner.variable]);
}

TEST_CASE("variables kept apart get different pairs of banks") {
  OneTile program;
  const Address input = program.add("input", 1000);
  const Address partials = program.add("partials", 100);
  program.variables[partials.variable].interleaved = true;
  program.keep_apart(input.variable, partials.variable);
  program.use({input, partials});
  const Allocation allocation = allocate_memory(program);
  CHECK(allocation.addresses[partials.variable] == 0xE8000 - 128);
  CHECK(allocation.addresses[input.variable] == 0xE0000 - 1000);
}

TEST_CASE("a tile that is too full is reported with its largest variables") {
  OneTile program;
  program.use({program.add("small", 40000), program.add("large", 600000)});
  CHECK_THROWS_WITH(link_chip(program),
                    contains("tile 0 needs 640,008 bytes at step 'use', but 638,976") &&
                        contains("600,000  large\n      40,000  small"));
}

TEST_CASE("a tile that is too full from the start of a loop is reported at a step with a name") {
  OneTile program;
  const Address weights = program.add("weights", 700000);
  program.variables[weights.variable].persistent = true;
  program.begin_repeat(2);
  program.use({weights});
  program.end_repeat();
  CHECK_THROWS_WITH(link_chip(program), contains(" bytes at step 'use', but"));
  program.steps.erase(program.steps.begin() + 1);
  CHECK_THROWS_WITH(link_chip(program), contains(" bytes, but"));
}

}  // namespace
}  // namespace ipusim::test
