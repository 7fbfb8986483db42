#include "isa/executable.h"

#include <functional>
#include <random>

#include "isa/assembler.h"
#include "isa/disassembler.h"
#include "isa/tile_symbols.h"
#include "support/error.h"
#include "support/files.h"
#include "tests/catch.h"

namespace ipusim {
namespace {

TileSymbols sample_symbols(uint32_t name = 0) {
  return {{{name, 0x50000, 24, true}, {name, 0x4d000, 8, false, {0x4c004, 0x4c008}}},
          {{{0x4c000, 0x4c004}, 0x60000, 12, {1, 0}}}};
}

/// Uses every field of the format. tests/isa/version1.ipux holds it.
Executable sample(const Target& target = with_ipus(with_tiles(load_target("mk2"), 1), 2)) {
  const HostMapping x{
      "x", {DType::I64, {2, 6}}, DType::I32, {{1, 0x50000, 5, {{2, -3, 3}, {3, -1, 1}}}}};
  const HostMapping weights{"wé", {DType::F16, {}}, DType::F16, {{0, 0x50002, 0, {}}}};
  return {
      .target = target,
      .blobs = {{"code",
                 true,
                 std::vector(8, std::byte{0x81}),
                 {{"a.s"}, {{4, 0, 9}}, {{"loop", 4}}, true}},
                {"", false, {std::byte{7}}}},
      .tiles = {{{{0x4c000, 0}, {0x50001, 1}},
                 {0x4c004},
                 {{0x4c000, 1}, {0x4c004, 0}},
                 300,
                 pack_symbols(sample_symbols()),
                 1},
                {}},
      .entry_points = {{"main", {0}}},
      .streams = {{x, false, 2}},
      .host_transfers = {{{0}}},
      .link_transfers = {{{{0, 0x80000, 1, 0x80010, 3}}}},
      .variables = {weights},
      .ops = {{"node", "Conv", "a plan", true}},
      .steps = {{"sum", StepKind::Compute, 0, int64_t{1} << 40, 0, {{"add", 3}}},
                {"write", StepKind::Host, StepLabel::kNoOp, 0, 48}},
      .memory_plans =
          {{{"x"}, {{"sum", 48, 48}}, {{48, 8, 200, 52, 0, {{0, 48, 0, 0}}}}, 0, {{0, 48, 0, 0}}}},
      .symbol_names = {"w", "x"}};
}

TEST_CASE("an executable survives saving") {
  CHECK(deserialize(serialize(sample()), "file") == sample());
}

Executable from_listing(const std::string& listing) {
  return assemble(listing, load_target("mk1"), "x.s", nullptr);
}

TEST_CASE("a listing keeps every field, whatever it holds") {
  Executable program = sample();
  CodeSource& source = program.blobs[0].source;
  const std::vector<std::function<void()>> changes{
      [] {},
      [&] { program.target.clock_hz = 1e9 / 3; },
      [&] { program.streams[0].mapping.blocks[0].loops.push_back({1, INT64_MIN, INT64_MAX}); },
      [&] { program.ops[0].name = "\xFF\xFE\"\\x41\r\n\t*/ \xC2\xA0\xEF\xBB\xBF\xE6\x97"; },
      [&] { program.tiles[0].symbols.pop_back(); },
      [&] { program.tiles[0].symbols.push_back({}); },
      [&] { program.blobs.push_back({"held by none", true, {std::byte{1}}, source}); },
      [&] { source.files.emplace_back("unused.s"); },
      [&] { source.files[0] = "a/b.s"; },
      [&] { source.lines = {{0, 0, 1}, {4, 0, 1}}; },
      [&] { source.lines = {{2, 0, 1}, {99, 0, 2}}; },
      [&] { source.labels = {{"a", 0}, {"a", 4}, {".L4c004", 4}, {"a b", 4}, {"", 8}}; },
      [&] { source.labels = {{"b", 4}, {"a", 0}, {"c", 3}}; },
  };
  const size_t index = GENERATE_COPY(range<size_t>(0, changes.size()));
  changes[index]();
  const std::string listing = disassemble(program);
  INFO(listing);
  CHECK(from_listing(listing) == program);
}

TEST_CASE("a listing keeps any words among code, with their lines and labels") {
  std::mt19937 random(5);
  for (int trial = 0; trial < 40; ++trial) {
    Executable program = sample();
    Blob& blob = program.blobs[0] = {"", true};
    for (uint32_t offset = 0; offset < 2000; offset += 4) {
      const Instruction& row = instruction_table()[random() % instruction_table().size()];
      auto sparser = random();
      sparser &= random();
      const uint32_t word = row.opcode | (random() & sparser & ~row.opcode_mask) |
                            (random() % 8 == 0 ? 1U << random() % 32 : 0);
      for (int i = 0; i < 4; ++i) blob.bytes.push_back(static_cast<std::byte>(word >> 8 * i));
      blob.source.add_line(offset, random() % 9 == 0 ? "a.s" : "b.s", random() % 2);
      if (random() % 200 == 0) blob.source.labels.push_back({"add", offset});
    }
    REQUIRE(from_listing(disassemble(program)) == program);
  }
}

TEST_CASE("a mangled listing assembles or is refused") {
  const std::string clean = disassemble(sample());
  std::mt19937 random(6);
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string listing = clean;
    listing[random() % listing.size()] = clean[random() % clean.size()];
    try {
      from_listing(listing);
    } catch (const Error& error) {
      REQUIRE_THAT(error.what(), contains("x.s:"));
      ++refused;
    }
  }
  CHECK(refused > 100);
}

TEST_CASE("symbols survive packing, and are checked as they are unpacked") {
  Executable program = sample();
  CHECK(unpack_symbols(program, 0) == sample_symbols(1));
  program.symbol_names.pop_back();
  CHECK_THROWS_WITH(unpack_symbols(program, 0), contains("there is no name 1"));
  program.tiles[0].symbols.pop_back();
  CHECK_THROWS_WITH(unpack_symbols(program, 0), contains("tile 0 are damaged"));
}

TEST_CASE("a saved file of version 1 still loads") {
  const Executable loaded = deserialize(read_file("tests/isa/version1.ipux"), "file");
  CHECK(loaded == sample(loaded.target));
  CHECK(loaded.target.tile_bytes == 624 * 1024);
}

TEST_CASE("damage to any byte is noticed") {
  const std::vector<std::byte> file = serialize(sample());
  for (size_t i = 0; i < file.size(); ++i) {
    std::vector<std::byte> damaged = file;
    damaged[i] ^= std::byte{1} << i % 8;
    REQUIRE_THROWS_AS(deserialize(damaged, "file"), Error);
    REQUIRE_THROWS_AS(deserialize(std::span(file).first(i), "file"), Error);
  }
  std::vector<std::byte> newer = file;
  newer[8] = std::byte{2};
  CHECK_THROWS_WITH(deserialize(newer, "new.ipux"),
                    contains("'new.ipux': it has format version 2"));
}

TEST_CASE("validation names what is out of range") {
  Executable program = sample();
  TileImage& tile = program.tiles[0];
  HostBlock& block = program.streams[0].mapping.blocks[0];
  LinkCopy& copy = program.link_transfers[0].copies[0];
  const std::vector<std::pair<std::function<void()>, std::string>> cases{
      {[&] { program.tiles.emplace_back(); }, "3 tile images for 2 tiles"},
      {[&] { tile.segments[0].blob = 2; }, "tile 0: it refers to blob 2"},
      {[&] { tile.segments[1].address = 0xffffffff; }, "outside memory"},
      {[&] { tile.segments[1].address = 0x4c007; }, "before the last one ends"},
      {[&] { tile.segments = {{0x80000, 0}}; }, "can hold code"},
      {[&] { tile.entries[0] = 0x4c002; }, "an entry point is at 0x4c002"},
      {[&] { program.blobs[0].source.files.clear(); }, "it refers to file 0"},
      {[&] { tile.marks[0].step = 2; }, "step 2"},
      {[&] { block.tile = 2; }, "stream 'x': it refers to tile 2"},
      {[&] { block.first_element = 4; }, "elements -1 to 4"},
      {[&] { block.first_element = 6; }, "elements 1 to 6, but there are 6"},
      {[&] { block.address = 0xe8000 - 20; }, "outside memory"},
      {[&] { block.loops[1].to_stride = INT64_MAX; }, "overflow"},
      {[&] { block.loops[0] = {INT64_MAX, 0, 0}; }, "more elements than a tile can hold"},
      {[&] { program.streams[0].slices = 5; }, "5 equal slices"},
      {[&] { program.variables[0].device_dtype = DType::F64; }, "element type"},
      {[&] { program.host_transfers[0].streams = {1}; }, "stream 1"},
      {[&] { copy.to_tile = 2; }, "link transfer 0: it refers to tile 2"},
      {[&] { copy.to_tile = 0; }, "both on IPU 0"},
      {[&] { copy.words = 0xffffffff; }, "outside memory"},
      {[&] { program.link_transfers[0].copies.push_back({0, 0x80000, 1, 0x80018, 1}); },
       "writes 0x80018 on tile 1"},
      {[&] { program.steps[0].op = 1; }, "step 'sum': it refers to op 1"},
      {[&] { program.memory_plans[0].fullest_tile = 1; }, "memory plan: it refers to tile 1"},
      {[&] { program.memory_plans[0].names.clear(); }, "memory plan: it refers to name 0"},
  };
  const size_t index = GENERATE_COPY(range<size_t>(0, cases.size()));
  cases[index].first();
  CHECK_THROWS_WITH(validate(program), contains(cases[index].second));
}

}  // namespace
}  // namespace ipusim
