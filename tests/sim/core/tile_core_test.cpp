#include <fmt/core.h>

#include <cfenv>
#include <cstdlib>

#include "isa/instruction.h"
#include "tests/catch.h"
#include "tests/sim/core/test_tile.h"

namespace ipusim::testing {
namespace {

using Words = std::vector<uint32_t>;

template <typename Check>
void on_each_engine(const std::string& source, Check check, const Target& target = test_target()) {
  const Executable program = assemble_tile(source, target);
  for (const Engine engine : all_engines()) {
    TestTile tile(program, engine);
    check(tile);
  }
}

TEST_CASE("Workers get their number, their state and the supervisor's settings") {
  const std::string source = R"(
      setzi $m0, worker; setzi $m1, 0x80000; setzi $m2, 0x30000
      put $WORKER_BASE, $m1; put $FP_ICTL, $m2
      runall $m0, $m1, 4
      sync local
      runall $m0, $m1, 4
      exitz $m15
    worker:
      get $m0, $WSR; uget $a0, $FP_CTL; add $m1, $m1, 1
      st32 $m0, $m13, $m15, 0; st32 $m12, $m13, $m15, 1
      st32 $a0, $m13, $m15, 2; st32 $m1, $m13, $m15, 3
      exitz $m15)";
  on_each_engine(source, [](TestTile& tile) {
    tile.run();
    for (uint32_t n = 0; n < 6; ++n) {
      CHECK(tile.read<uint32_t>(kInterleaved + 16 * n, 4) == Words{n, 0x80000, 0x30000, 2});
    }
    CHECK(tile.core.instructions_retired() == 9 + 2 * 6 * 8);
  });
}

TEST_CASE("CR zeroes the weights") {
  const std::string source = R"(
      setzi $m0, 0x80000; setzi $m1, worker; setzi $m2, 4
      put $CCCSLOAD, $m0; ld64putcs 0
      run $m1, $m0, 2; sync local
      put $CR, $m2
      run $m1, $m0, 4; exitz $m15
    worker:
      orhi $a2, $a15, 0x400
      f32sisoamp $a0:1, $a2, $a14:15, 0; f32v2gina $a0:1, $a14:15, 0
      st32 $a0, $m13, $m15, 0; exitz $m15)";
  on_each_engine(source, [](TestTile& tile) {
    tile.write<float>(kInterleaved, {3, 0, -1, 0, -1});
    tile.run();
    CHECK(tile.read<float>(kInterleaved, 5) == std::vector<float>{3, 0, 6, 0, 0});
  });
}

TEST_CASE("A cycle limit stops endless loops exactly, and they can go on") {
  // The supervisor's branch issues every 6 cycles from 0.
  on_each_engine("bri .", [](TestTile& tile) {
    CHECK(tile.run(600) == "limit @600");
    CHECK(tile.core.instructions_retired() == 100);
    CHECK(tile.run(601) == "limit @601");
    CHECK(tile.core.instructions_retired() == 101);
  });
  // After the supervisor's three instructions, a bundle issues every 6 cycles from 12.
  on_each_engine(on_one_worker("{ bri .; fnop }"), [](TestTile& tile) {
    CHECK(tile.run(60'012) == "limit @60012");
    CHECK(tile.core.instructions_retired() == 3 + 2 * 10'000);
    tile.run(60'013);
    CHECK(tile.core.instructions_retired() == 3 + 2 * 10'001);
  });
}

TEST_CASE("A fault names its tile, thread, cycle and instruction, and a restart clears it") {
  on_each_engine(on_one_worker("nop; ld32 $m0, $m15, $m15, 1"), [](TestTile& tile) {
    tile.run();
    const TileFault fault = tile.core.fault();
    CHECK(fault.tile == TestTile::kTile);
    CHECK(fault.pc == kCode + 20);
    CHECK(decode(fault.word)->row->mnemonic == "ld32");
    CHECK(fault.detail == "4-byte load at 0x4 is outside tile memory, 0x4c000 to 0xe7fff");
    tile.core.start(kCode + 12, 50);
    CHECK(tile.run() == "end @50");
  });
}

TEST_CASE("Timing follows the target") {
  Target target = test_target();
  target.workers = 4;
  target.supervisor_latency = 3;
  target.exchange_bytes_per_cycle = 8;
  // `runall` issues in cycle 3, and the workers' two slots fill 4 to 11. Five words take 3 cycles.
  const std::string source = R"(
      setzi $m0, worker; runall $m0, $m15, 0
      sync internal; send 5, 0x80000; sync receive; exitz $m15
    worker: nop; exitz $m15)";
  const auto check = [](TestTile& tile) {
    CHECK(tile.run() == "barrier @12, send 5 from 0x80000 @112, receive @115, end @116");
  };
  on_each_engine(source, check, target);
}

TEST_CASE("The host's rounding mode changes nothing, and is left as it was") {
  const std::string add =
      "ld64 $a0:1, $m13, $m15, 0; f32add $a0, $a0, $a1; st32 $a0, $m13, $m15, 0";
  on_each_engine(on_one_worker(add + "; exitz $m15"), [](TestTile& tile) {
    tile.write<float>(0x60000, {1, 0x1p-30F});
    std::fesetround(FE_UPWARD);
    tile.run();
    const volatile float tiny = 0x1p-30F;
    const volatile float host_sum = 1 + tiny;
    std::fesetround(FE_TONEAREST);
    CHECK(tile.read<float>(0x60000, 1)[0] == 1);
    CHECK(float{host_sum} > 1);
  });
}

TEST_CASE("IPUSIM_VECTOR_LEVEL forces a level") {
  const char* const kName = "IPUSIM_VECTOR_LEVEL";
  const std::string original = std::getenv(kName) != nullptr ? std::getenv(kName) : "";
  setenv(kName, "portable", 1);
  CHECK(default_vector_level() == VectorLevel::Portable);
  setenv(kName, "neon", 1);
  CHECK_THROWS_WITH(default_vector_level(), contains("portable, avx2 or avx512"));
  setenv(kName, original.c_str(), 1);
}

}  // namespace
}  // namespace ipusim::testing
