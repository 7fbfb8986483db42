#include "isa/target.h"

#include "support/error.h"
#include "tests/catch.h"

using namespace ipusim;

namespace {

Target parse(const std::string& text) { return parse_target(text, "t.json"); }

}  // namespace

TEST_CASE("presets have the published figures") {
  CHECK(target_presets() == std::vector<std::string>{"mk1", "mk2", "bow", "c600"});
  const Target mk1 = load_target("mk1"), mk2 = load_target("mk2");
  CHECK(mk1.tiles == 1216);
  CHECK(mk1.memory_end() == 0x80000);
  CHECK(mk1.host_latency_cycles == 8810 * 16 / 10);
  CHECK(mk2.tiles == 1472);
  CHECK(mk2.memory_end() == 0xE8000);
  CHECK(load_target("bow").clock_hz == 1.85e9);
}

TEST_CASE("a target reads back from its JSON") {
  for (const std::string& name : target_presets()) {
    const Target preset = load_target(name);
    for (const Target& target : {preset, with_tile_bytes(with_tiles(preset, 7), 100000)}) {
      CHECK(parse(to_json(target)) == target);
    }
  }
}

TEST_CASE("a file changes a preset, and the rest follows") {
  const Target target = parse(
      "\xEF\xBB\xBF{\r\n// a quarter of a chip\r\n"
      R"("base": "mk2", "tiles": 368, "tile_bytes": 262144, "clock_hz": 1.0e9,)"
      R"("exchange_bytes_per_cycle": 8, /* quicker */ "sync_cycles": 100})");
  CHECK(target.tiles == 368);
  CHECK(target.exchange_columns == 8);
  CHECK(target.interleaved_base == 0x80000);
  CHECK(target.memory_base == 0x60000);
  CHECK(target.host_latency_cycles == 8810);
  CHECK(target.exchange_bytes_per_cycle == 8);
  CHECK(target.sync_cycles == 100);
  CHECK(parse("{}") == load_target("mk2"));
  CHECK(parse(R"({"exchange_columns": 4, "tiles": 1000})").exchange_columns == 4);
}

TEST_CASE("the rules give the presets' own layouts") {
  for (const std::string& name : target_presets()) {
    const Target preset = load_target(name);
    CHECK(with_tiles(with_tiles(preset, 1), preset.tiles) == preset);
    CHECK(with_tile_bytes(with_tile_bytes(preset, 65536), preset.tile_bytes) == preset);
  }
}

TEST_CASE("every memory size has both regions, many banks and low addresses") {
  for (const char* name : {"mk1", "mk2"}) {
    for (uint32_t bytes = 16384; bytes <= 2064384; bytes += 4000) {
      const Target target = with_tile_bytes(load_target(name), bytes);
      CAPTURE(name, bytes);
      REQUIRE_NOTHROW(validate(target));
      REQUIRE(target.interleaved_base - target.memory_base >= 8 * target.bank_bytes);
      REQUIRE(target.memory_end() - target.interleaved_base >= 8 * target.bank_bytes);
      if (bytes <= 976 * 1024) REQUIRE(target.memory_end() <= 1 << 20);
    }
  }
}

TEST_CASE("a bad target is refused with its cause") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"", "not valid JSON"},
      {R"({"tiles": 4)", "line 1"},
      {R"({"tiles": 1e999})", "not valid JSON"},
      {"[1]", "expected an object"},
      {std::string(10000, '['), "nested too deeply"},
      {R"({"tile": 4})", "did you mean 'tiles'?"},
      {R"({"colour": 4})", "the fields are"},
      {R"({"base": "mk9"})", "mk1, mk2, bow, c600"},
      {R"({"version": 2})", "reads version 1"},
      {R"({"format": "ipusim-profile"})", "must be 'ipusim-target'"},
      {R"({"tiles": "4"})", "tiles must be a number"},
      {R"({"tiles": 0})", "tiles is 0, but must be from 1 to"},
      {R"({"tiles": 4294967297})", "tiles is 4294967297"},
      {R"({"tiles": 2.5})", "whole number"},
      {R"({"clock_hz": -1})", "clock_hz is -1"},
      {R"({"tile_bytes": 4194304})", "tile_bytes is 4194304"},
      {R"({"tile_bytes": 100001})", "try 100000"},
      {R"({"tile_bytes": 65536, "memory_base": 311296, "interleaved_base": 524288})", "derived"},
      {R"({"exchange_bytes_per_cycle": 6})", "power of two"},
      {R"({"amp_units": 12})", "8 or 16"},
  }));
  CHECK_THROWS_AS(parse(text), Error);
  CHECK_THROWS_WITH(parse(text), contains("t.json") && contains(cause));
}

TEST_CASE("an unknown target lists the presets") {
  CHECK_THROWS_WITH(load_target("mk3"), contains("mk1, mk2, bow, c600"));
  CHECK_THROWS_AS(load_target("."), Error);
}
