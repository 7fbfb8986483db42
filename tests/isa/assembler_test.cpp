#include "isa/assembler.h"

#include <cstring>
#include <random>

#include "isa/disassembler.h"
#include "isa/tile_symbols.h"
#include "support/error.h"
#include "support/files.h"
#include "tests/catch.h"
#include "tests/isa/without_debug_info.h"

namespace ipusim {
namespace {

constexpr uint32_t kBase = 0x4c000;
constexpr uint32_t kData = 0x50000;  // the bank after the code

Executable assembled(std::string_view source, int tiles = 1) {
  return assemble(source, with_tiles(load_target("mk2"), tiles), "test.s");
}

std::vector<uint32_t> words(const Executable& program, int segment = 0, int tile = 0) {
  const auto& bytes = program.blobs[program.tiles[tile].segments.at(segment).blob].bytes;
  std::vector<uint32_t> result(bytes.size() / 4);
  std::memcpy(result.data(), bytes.data(), 4 * result.size());
  return result;
}

DecodedInstruction decoded(uint32_t word) { return decode(word).value(); }

TEST_CASE("every row of the table survives disassembly and assembly") {
  std::mt19937 random(2);
  for (const Instruction& row : instruction_table()) {
    int tried = 0;
    for (int trial = 0; trial < 20'000 && tried < 10; ++trial) {
      const auto sparser = random();
      const uint32_t word = row.opcode | (random() & sparser & ~row.opcode_mask);
      const std::optional<DecodedInstruction> instruction = decode(word);
      if (!instruction) continue;
      const std::string text = format_instruction(*instruction);
      INFO(text);
      REQUIRE(words(assembled(text)) == std::vector{encode(row, instruction->operands)});
      ++tried;
    }
    INFO(row.mnemonic);
    CHECK(tried > 0);
  }
}

TEST_CASE("branches count words from the start of their bundle") {
  const auto code =
      words(assembled("top: nop\n { brnz $m1, top\n fnop }\n bri end; nop\nend: nop"));
  CHECK(decoded(code[1]).starts_bundle);
  CHECK(decoded(code[1]).operands[1] == -1);
  CHECK(decoded(code[3]).operands[0] == 2);
}

TEST_CASE("data, constants and expressions") {
  const Executable program = assembled(R"(
      nop
    .data
    first: .word 1 + 2 * 3, (1 + 2) * 3, -1, 1 << 4 | 0b11, ~0xf & 0xff, 7 / 2 == 3, SIZE, first
      .f32 1.5, -2e0, inf
      .f16 1, -.5
      .short 0x1234
      .byte 0x56, -1
    SIZE = . - first
      .zero 3
      .align 16
      .word .
    .interleaved
      .word 9)");
  CHECK(words(program, 1) == std::vector<uint32_t>{7, 9, 0xffffffff, 19, 0xf0, 1, 52, kData,
                                                   0x3fc00000, 0xc0000000, 0x7f800000, 0xb8003c00,
                                                   0xff561234});
  CHECK(words(program, 2) == std::vector{kData + 64});
  CHECK(program.tiles[0].segments[3].address == 0x80000);
  CHECK(program.tiles[0].peak_bytes == 4 + 68 + 4);
}

TEST_CASE("each tile gets its own statements, and equal code is shared") {
  const Executable program = assembled(R"(
    LAST = TILES - 1
    .tiles 0, LAST
      nop
      .entry
      start: bri start
    .tiles 1
      .entry
      start: setzi $m0, 10 + TILE)",
                                       4);
  CHECK(program.blobs.size() == 2);
  CHECK(program.tiles[3].entries == std::vector{kBase + 4});
  CHECK(program.tiles[2] == TileImage{});
  CHECK(decoded(words(program, 0, 1)[0]).operands[1] == 11);
}

TEST_CASE("tensors are split over their tiles, and steps are shared by name") {
  const Executable program = assembled(R"(
    .step "a \"b\"", exchange, op=mine, flops=6
      sync internal
    .data
    buffer: .zero 64
    .tiles 1..2
    .input x, i64[2, 3], buffer
    .output y, f16[8], buffer + 8, first=TILE, count=1, slices=2, transfer=2)",
                                       3);
  CHECK(program.streams[0] == Stream{{"x",
                                      {DType::I64, {2, 3}},
                                      DType::I32,
                                      {{1, kData, 0, {{3, 1, 1}}}, {2, kData, 3, {{3, 1, 1}}}}}});
  CHECK(program.streams[1].mapping.blocks[1] == HostBlock{2, kData + 8, 2, {{1, 1, 1}}});
  CHECK(program.host_transfers == std::vector<HostTransfer>{{{0}}, {}, {{1}}});
  CHECK(program.steps == std::vector<StepLabel>{{"a \"b\"", StepKind::Exchange, 0, 6}});
  CHECK(program.tiles[2].marks == std::vector<StepMark>{{kBase, 0}});
}

TEST_CASE("ranges of tiles may overlap, touch or be empty") {
  const Executable program =
      assembled("nop\n.tiles 5, 1..2, 3, 0..1, 9..4\n.input x, f32[5], 0x50000", 7);
  std::vector<std::pair<uint32_t, int64_t>> places;
  for (const HostBlock& block : program.streams[0].mapping.blocks) {
    places.emplace_back(block.tile, block.first_element);
  }
  CHECK(places == decltype(places){{0, 0}, {1, 1}, {2, 2}, {3, 3}, {5, 4}});
}

TEST_CASE("case, tabs, comments and line ends change nothing") {
  CHECK(assembled("\xEF\xBB\xBF.ENTRY\r\n\tADD\t$M0,$MZERO,0X10 # é\r\n/* a\r\nb */ SYNC LOCAL") ==
        assembled(".entry\nadd $m0, $m15, 16\n\nsync local\n"));
}

TEST_CASE("mov and the padding of code stand for real instructions") {
  CHECK(assembled("mov $a0, $a1; .align 8; mov $m0, $m1") ==
        assembled("or $a0, $a1, $a15; nop; or $m0, $m1, $m15"));
}

TEST_CASE("a tile's listing assembles to the same image") {
  const Executable program =
      assembled(read_text_file("examples/assembly/ring_add.s") + ".byte 1, 2, 3, 4, 5");
  const Executable again = assembled(disassemble(program, 0));
  CHECK(without_debug_info(again).blobs == without_debug_info(program).blobs);
  CHECK(again.tiles[0].segments == program.tiles[0].segments);
  CHECK(again.tiles[0].marks == program.tiles[0].marks);
  CHECK(again.steps == program.steps);
}

TEST_CASE("mov copies an aux pair") {
  CHECK(assembled("mov $a0:1, $a2:3").blobs == assembled("or64 $a0:1, $a2:3, $azeros").blobs);
}

TEST_CASE("errors give the place and the cause") {
  const auto [source, message] = GENERATE(table<std::string, std::string>({
      {"", "1:1: the program has no instructions"},
      {"nop\n  frob $m0", "2:3: unknown instruction 'frob'"},
      {"add $m0, $m16, 1", "1:10: '$m16' is not a register"},
      {"add $m0, $a1, 1", "1:1: 'add' does not take these operands"},
      {"add $m0, m1, 1", "1:10: a register needs a '$': write '$m1'"},
      {"mov m0, m1", "1:5: a register needs a '$': write '$m0'"},
      {"mov $m0, $a0", "1:1: 'mov' cannot copy an aux register to a main one; 'atom' does"},
      {"mov $a0, $m0", "1:1: no instruction copies a main register to an aux one"},
      {"mov $m0:1, $m2:3", "1:1: 'mov' takes two main registers, two aux"},
      {"ld32step $m0, $m1+=, $m2, 1",
       "1:15: '$m1' has a '+=', but 'ld32step' steps its operand 'delta', here '$m2'"},
      {"st32 $m0, $m1, $m2+=, 1", "1:16: '$m2' has a '+=', but 'st32' steps no register"},
      {"add $m0 $m1, 1", "1:9: expected ',', not '$m1'"},
      {"add $m0, $m1, 1 << 20", "1:1: "},
      {"bri nowhere", "1:5: 'nowhere' is not defined"},
      {"bri . + 2", "1:5: no instruction can start at"},
      {"a: nop\na: nop", "2:1: 'a' is already defined, on line 1"},
      {"A = A + 1", "1:1: 'A' is defined by itself"},
      {".data\n.f16 65519, 65520", "2:13: 65520 is too large for f16"},
      {".f32 -1e39", "1:6: -1e+39 is too large for f32"},
      {".word 1 / 0", "1:9: 1 / 0 has no 64-bit value"},
      {".word " + std::string(9999, '('), "nested too deeply"},
      {".zero end\nend:", "1:7: the address of 'end' is needed here"},
      {".data\n.byte 256", "2:7: the value is 256"},
      {".data\n.zero 1 << 30", "2:1: this does not fit"},
      {".data\nnop", "2:1: this belongs among code"},
      {".align 3", "power of two"},
      {"nop\n.org 0x4c000", "2:6: the address is 0x4c000"},
      {"{ fnop; nop }", "1:3: a bundle is { main; aux }"},
      {"{ nop; fnop", "expected '}'"},
      {".tiles 2", "1:8: there is no tile 2"},
      {".tiles 0-1", "write a range as 0..3"},
      {".frob", "1:1: unknown directive '.frob'"},
      {"/* nop", "1:1: this comment has no closing */"},
      {"nop é", "1:5: unexpected character 'é'"},
      {".input x, f32[3], 0x50000", "do not split evenly over 2 tiles"},
      {".input x, f32[2], 4", "1:19: "},
      {".input x, f32[2 + 2 * TILE], 0x50000", "'x' has another type"},
      {".input x, f32[8], a\n.data\na: .space 12\nb: .space 4",
       "1:19: this takes 16 bytes, but the variable here ends after 12"},
      {".output y, f16[8], a + 2\n.data\nalias:\na: .zero 4\n.word 0",
       "this takes 8 bytes, but the variable here ends after 6"},
      {".entry a\nnop\n.tiles 0\n.entry b\nnop", "'b' is missing (for tile 1)"},
  }));
  CHECK_THROWS_WITH(assembled(source, 2), contains("test.s:") && contains(message));
}

TEST_CASE(".owns gives the workers launched after it their variables") {
  const Executable program = assembled(R"(
      nop
    .owns b
      nop; nop
    .owns a + 4, b
      nop
    .data
    a: .zero 8
    b: .word 1, 2, 3)");
  const TileSymbols symbols = unpack_symbols(program, 0);
  CHECK(program.symbol_names == std::vector<std::string>{"a", "b"});
  CHECK(symbols.variables == std::vector<TileVariable>{{0, kData, 8, true}, {1, kData + 8, 12}});
  CHECK(symbols.vertices == std::vector<TileVertex>{{{kBase + 4, kBase + 12}, 0, 0, {1}},
                                                    {{kBase + 12}, 0, 0, {0, 1}}});
  CHECK_THROWS_WITH(assembled("top: nop\n.owns top"), contains("2:7: there is no data at 0x4c000"));
  CHECK_THROWS_WITH(assembled(".data\na: .word 1\n.owns a"), contains("3:1: this belongs among"));
}

Blob codelet(std::string_view source) {
  return assemble_codelet(source, load_target("mk2"), "/a/folder/k.s", {{"out", 3}});
}

TEST_CASE("a codelet has its symbols, lines and labels") {
  const Blob blob = codelet("setzi $m0, out + WORKERS\ntop: rpt 2, (end - top) / 8\nend: bri top");
  CHECK(blob.is_code);
  CHECK(blob.bytes == assembled("setzi $m0, 9; rpt 2, 0; bri . - 4").blobs[0].bytes);
  CHECK(blob.source ==
        CodeSource{{"k.s"}, {{0, 0, 1}, {4, 0, 2}, {8, 0, 3}}, {{"top", 4}, {"end", 8}}});
}

TEST_CASE("a codelet may hold nothing that ties it to a tile or an address") {
  const auto [source, message] = GENERATE(table<std::string, std::string>({
      {"N = 1", "1:6: the codelet has no instructions"},
      {"nop\n.tiles 0", "2:1: a codelet cannot have .tiles"},
      {".data", "1:1: a codelet cannot have .data"},
      {".interleaved", "cannot have .interleaved"},
      {".input x, f32[1], 0x50000", "cannot have .input"},
      {".org 0x4d000", "cannot have .org"},
      {".entry", "cannot have .entry"},
      {".owns 0", "cannot have .owns"},
      {"setzi $m0, TILE", "1:12: TILE has no value here"},
      {".if IPU\n.endif", "1:5: IPU has no value here"},
      {"a: setzi $m0, a", "1:15: this needs the address of code"},
      {"a: setzi $m0, a & 4", "1:17: this needs the address of code"},
      {"A = . + 4\n.word A", "2:7: this needs the address of code"},
      {"bri 0x4c000", "1:5: this code may be loaded anywhere"},
      {"a: bri a + a", "1:8: this code may be loaded anywhere"},
      {"bri . - 4", "1:5: this branch leaves the codelet"},
      {"bri end\nend:", "1:5: this branch leaves the codelet"},
      {".align 16", "1:8: a codelet's alignment is 16"},
      {"out: nop", "1:1: 'out' is already defined for this codelet"},
  }));
  CHECK_THROWS_WITH(codelet(source), contains("k.s:") && contains(message));
}

TEST_CASE("a mangled source assembles or is refused") {
  const std::string clean = read_text_file("examples/assembly/ring_add.s");
  std::mt19937 random(3);
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string source = clean;
    for (int i = 0; i < 3; ++i) source[random() % source.size()] = clean[random() % clean.size()];
    try {
      assembled(source, 2);
    } catch (const Error& error) {
      REQUIRE_THAT(error.what(), contains("test.s:"));
      ++refused;
    }
  }
  CHECK(refused > 100);
}

}  // namespace
}  // namespace ipusim
