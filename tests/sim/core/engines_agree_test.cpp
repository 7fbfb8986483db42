#include <algorithm>
#include <memory>

#include "isa/machine/context.h"
#include "sim/core/fast/decoded_blob.h"
#include "tests/catch.h"
#include "tests/sim/core/random_programs.h"
#include "tests/sim/core/test_tile.h"

namespace ipusim::testing {
namespace {

constexpr uint32_t kData = 0x50000;
constexpr size_t kDataWords = (0xE8000 - kData) / 4;

const std::vector<uint32_t>& some_data(Dice& dice) {
  static const auto kinds = [] {
    Dice source(1);
    return std::array{random_data(source, kDataWords, 0), random_data(source, kDataWords, 5),
                      random_data(source, kDataWords, 200)};
  }();
  return kinds[dice.word() % kinds.size()];
}

/// Compares at a few random cycles, and at the end. Returns whether the program faulted.
bool check_engines_agree(const std::string& source, Dice& dice) {
  INFO(source);
  const Executable program = assemble_tile(source);
  const std::vector<uint32_t>& data = some_data(dice);
  std::vector<std::unique_ptr<TestTile>> tiles;
  for (const Engine engine : all_engines()) {
    tiles.push_back(std::make_unique<TestTile>(program, engine));
    tiles.back()->write(kData, data);
  }
  TestTile& reference = *tiles[0];
  for (int64_t limit = 0;;) {
    limit += dice.one_in(2) ? dice.between(1, 3000) : 1'000'000;
    const std::string history = reference.run(limit);
    const bool faulted = history.find(" in ") != std::string::npos;
    for (size_t engine = 1; engine < tiles.size(); ++engine) {
      CAPTURE(engine, limit);
      TestTile& tile = *tiles[engine];
      REQUIRE(tile.run(limit) == history);
      if (faulted) {
        REQUIRE(tile.core.fault() == reference.core.fault());
        continue;
      }
      REQUIRE(tile.core.instructions_retired() == reference.core.instructions_retired());
      REQUIRE(tile.has_memory_of(reference));
    }
    if (history.find("limit") == std::string::npos) return faulted;
  }
}

/// Most programs must reach their end, and some must not.
template <typename Generator>
void check_random_programs(int count, Generator generate) {
  int faults = 0;
  for (int seed = 0; seed < count; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    faults += check_engines_agree(generate(dice), dice) ? 1 : 0;
  }
  CHECK(faults > 0);
  CHECK(faults < count / 2);
}

/// Whether the fast engine runs the program's one loop by a routine. Agreement alone would not
/// show a routine that always declines.
bool is_accelerated(const std::string& source, Engine engine) {
  struct Spy final : LoopRoutine {
    bool run(Context& context, uint32_t passes) const override {
      return accepted = routine->run(context, passes);
    }
    std::unique_ptr<LoopRoutine> routine;
    mutable bool accepted = false;
  };
  const Executable program = assemble_tile(source);
  TestTile tile(program, engine);
  const uint32_t blob = program.tiles[TestTile::kTile].segments[0].blob;
  auto& routines = const_cast<DecodedBlob&>(tile.code.decoded(blob)).routines;
  if (routines.empty()) return false;
  auto spy = std::make_unique<Spy>();
  const bool& accepted = spy->accepted;
  spy->routine = std::move(routines[0]);
  routines[0] = std::move(spy);
  tile.run();
  return accepted;
}

TEST_CASE("The engines agree on random programs") { check_random_programs(300, random_program); }

TEST_CASE("The engines agree on random AMP loops") {
  check_random_programs(500, [](Dice& dice) { return random_amp_program(dice, dice.one_in(3)); });
}

TEST_CASE("The engines agree on random copy loops") {
  check_random_programs(400, [](Dice& dice) { return random_copy_program(dice, dice.one_in(3)); });
  check_random_programs(300, random_paced_copy_program);
}

TEST_CASE("The engines agree on random exchanges") {
  check_random_programs(200, random_exchange_program);
}

TEST_CASE("Every vector level but the portable one has native code") {
  const Executable program = assemble_tile(on_one_worker("exitz $m15\n"));
  for (const Engine engine : all_engines()) {
    const TestTile tile(program, engine);
    const uint32_t blob = program.tiles[TestTile::kTile].segments[0].blob;
    CHECK((tile.code.decoded(blob).native != nullptr) == (engine.level != VectorLevel::Portable));
  }
}

TEST_CASE("Well-formed AMP and copy loops run as routines") {
  for (int seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    // Native code keeps short copy loops to itself.
    CHECK(is_accelerated(random_copy_program(dice, true), {EngineKind::Fast}));
    CHECK(is_accelerated(random_amp_program(dice, true), all_engines().back()) ==
          (host_vector_level() != VectorLevel::Portable));
  }
}

}  // namespace
}  // namespace ipusim::testing
