#include <fmt/core.h>

#include <map>

#include "isa/assembler.h"
#include "isa/tile_symbols.h"
#include "support/error.h"
#include "tests/catch.h"
#include "tests/isa/without_debug_info.h"

namespace ipusim {
namespace {

const std::map<std::string, std::string> kFiles{
    {"my lib/скаляр.s",
     "\xEF\xBB\xBF.INCLUDE \"more.s\"\r\n.MACRO Twice\r\n\tNOP\r\n\tONCE\r\n.ENDM"},
    {"my lib/more.s", ".ifndef N\nN = 7\n.endif\n.macro once\n  setzi $m0, N\n.endm\n"},
    {"bad.s", ".macro inner x\n  add $m0, $m0, \\x\n.endm\n.rept 2, i\n inner \\i << 20\n.endr"},
    {"a.s", ".include \"b.s\""},
    {"b.s", "nop\n.include \"./a.s\""},
    {"open.s", ".if 1"},
    {"comment.s", "//" + std::string(1 << 20, '-')},
};

std::string read_file_of_test(const std::string& path) {
  if (path.ends_with("deep.s")) return ".include \"x/deep.s\"";
  if (!kFiles.contains(path)) fail("there is no '{}'", path);
  return kFiles.at(path);
}

Executable assembled(std::string_view source) {
  return assemble(source, with_tiles(load_target("mk2"), 2), "test.s", read_file_of_test);
}

TEST_CASE("macros, repetitions, conditionals and includes give what one would write out") {
  const auto [source, written_out] = GENERATE(table<std::string, std::string>({
      // Arguments.
      {R"(.macro m r, n=2; add \r, \r, \n * 3; .endm; m $m1; M $m2, 1 + 1 + 2)",
       "add $m1, $m1, 6; add $m2, $m2, 12"},
      {R"(.macro m op, p; { ld64step $a0:1, $mzero, \p+=, 1; \op $a2, $a2, $a0 }; .endm
          m f32add, $m3)",
       "{ ld64step $a0:1, $mzero, $m3+=, 1; f32add $a2, $a2, $a0 }"},
      {R"(.macro m t, a, b; \t\()v2add $a\a:\b, $a\a:\b, $azeros; .endm; m f32, 2, 3)",
       "f32v2add $a2:3, $a2:3, $azeros"},
      {R"(.macro in n, t; .input \n, \t, 0x50000; .endm; in "a, b", f32[2, 3]; nop)",
       R"(.input "a, b", f32[2, 3], 0x50000; nop)"},
      // Labels and constants are local to a use, but for those that the user names.
      {R"(.macro m to; top: brz $m0, top; bri \to; .endm; top: nop; m top; m top)",
       "nop; brz $m0, .; bri . - 8; brz $m0, .; bri . - 16"},
      {R"(.macro m n; K = \n + 1; setzi $m0, K; .endm; K = 9; m K; m 2)",
       "setzi $m0, 10; setzi $m0, 3"},
      {R"(.macro m n; \n: nop; \n\()_end: nop; .endm; m f; bri f; bri f_end)",
       "nop; nop; bri . - 8; bri . - 8"},
      {R"(.macro go to; x: bri \to; .endm; .macro m; x: nop; go x; .endm; m; m)",
       "nop; bri . - 4; nop; bri . - 4"},
      // Repetition.
      {R"(.rept 2, i; .rept \i + 1, j; setzi $m\i, \j; .endr; .endr; .rept 0; frob; .endr)",
       "setzi $m0, 0; setzi $m1, 0; setzi $m1, 1"},
      {R"(.macro m n; .rept 2, i; x: bri x; \n\()_\i: bri end; .endr; end:; .endm; m f; bri f_1)",
       "bri .; bri . + 12; bri .; bri . + 4; bri . - 4"},
      {R"(.rept 2, i; .rept 2, j; x\i\j: nop; .endr; .endr; bri x10)",
       "nop; nop; nop; nop; bri . - 8"},
      {R"(.rept TILES, t; .tiles \t; setzi $m0, \t; .endr)", "setzi $m0, TILE"},
      // Conditionals.
      {R"(.rept 4, i; .if \i == 0; .word 5; .elseif \i < 3 && !(\i == 1 || 0); .word 6
          .else; .if 0; .error "no"; .else; .word 7; .endif; .endif; .endr)",
       ".word 5, 7, 6, 7"},
      {R"(.macro down n; .if \n; .word \n; down \n - 1; .endif; .endm; down 3)", ".word 3, 2, 1"},
      {".ifdef WORKERS; nop; .endif; .ifdef X; frob; .endif", "nop"},
      {"M = N + 1; .tiles 0; N = 0; .rept M; nop; .endr; .tiles 1; N = 1; .rept M; nop; .endr",
       "nop; .tiles 1; nop"},
      // Includes.
      {R"(.include "my lib/скаляр.s"; .include "my lib/more.s"; twice)", "nop; setzi $m0, 7"},
  }));
  INFO(source);
  Executable actual = without_debug_info(assembled(source));
  Executable expected = without_debug_info(assembled(written_out));
  CHECK(actual == expected);
}

TEST_CASE("an instruction from a macro has its line in the macro's body, and no folder") {
  const Executable program = assembled(R"(.include "my lib/скаляр.s"
      .macro apply op
        top: \op
      .endm
      twice
      apply nop
      nop)");
  CHECK(program.blobs[0].source == CodeSource{{"скаляр.s", "more.s", "test.s"},
                                              {{0, 0, 3}, {4, 1, 5}, {8, 2, 3}, {12, 2, 7}},
                                              {{"top", 8}}});
}

TEST_CASE("an error gives the way to its line") {
  CHECK_THROWS_WITH(
      assembled("nop\n  .include \"bad.s\""),
      contains("bad.s:2:3: operand") && contains(" (for tile 0)\n"
                                                 "  in macro 'inner', used at bad.s:5:2\n"
                                                 "  in pass 1 of the .rept at bad.s:4:1\n"
                                                 "  included at test.s:2:3"));
}

TEST_CASE("a caller can leave out the reading of files") {
  CHECK_THROWS_WITH(assemble(".include \"README.md\"", load_target("mk2"), "test.s", nullptr),
                    contains("test.s:1:1: this source may not include files"));
}

TEST_CASE("mistakes with macros give the place and the cause") {
  const auto [source, message] = GENERATE(table<std::string, std::string>({
      {".macro m\nnop", "test.s:1:8: this .macro has no .endm"},
      {".rept 2\nnop", "test.s:1:1: this .rept has no .endr"},
      {".if 0\nnop", "test.s:1:1: this .if has no .endif"},
      {".include \"open.s\"\n.endif", "open.s:1:1: this .if has no .endif"},
      {"nop\n.endm", "2:1: this .endm has no .macro"},
      {".else", "1:1: this .else has no .if"},
      {".if 1\n.else\n.else\n.endif", "3:1: the .if on line 1 has had its .else"},
      {".if 0\n.elif 1\n.endif", "2:1: write .elseif"},
      {".macro add\n.endm", "1:8: 'add' is an instruction"},
      {".macro m a, a\n.endm", "1:13: there is already a parameter 'a'"},
      {".macro m\n.endm\n.macro m\nnop\n.endm", "3:8: macro 'm' is already defined, on line 1"},
      {".macro m a\n.endm\nm", "3:1: macro 'm' needs an argument for 'a'"},
      {".macro m a\n.endm\nm 1, 2", "3:6: macro 'm' takes only 1 argument"},
      {".macro m a\n.word \\b\n.endm\nm 1", "2:7: '\\b' names no parameter"},
      {".macro m a\n.word x\\a\n.endm\nm 1 + 2", "2:7: 'a' is part of a word here"},
      {".macro m a\n.word \\a\n.endm\nm nowhere", "4:3: 'nowhere' is not defined"},
      {".macro m\nx: nop\n.endm\nm\nbri x", "5:5: 'x' is not defined here: it is local"},
      {".macro m\nx\\@: nop\n.endm", "2:2: leave out \\@"},
      {".if N\n.endif\nN = 1", "1:5: 'N' is not defined before this line"},
      {".if TILE\n.endif", "1:5: TILE has no value here: this line is read once"},
      {"x: .rept x\n.endr", "1:10: the address of 'x' is needed here"},
      {".error \"too wide\"", "1:1: too wide"},
      {".include \"none.s\"", "1:10: there is no 'none.s'"},
      {".include \"lib\\util.s\"", "paths use /"},
      {".include \"a.s\"", "b.s:2:10: './a.s' includes itself\n  included at a.s:1:1"},
      {".include \"test.s\"", "test.s:1:10: 'test.s' includes itself"},
  }));
  CHECK_THROWS_WITH(assembled(source), contains(message));
}

/// Each of 60 macros uses the next twice, or doubles its argument.
std::string chain_of_macros(const std::string& body) {
  std::string source = ".macro m60 x\n.endm\n";
  for (int i = 0; i < 60; ++i) {
    source += fmt::format(".macro m{} x\n{}\n.endm\n", i, fmt::format(fmt::runtime(body), i + 1));
  }
  return source + "m0 a";
}

TEST_CASE("a small source cannot ask for much") {
  const auto [source, message] = GENERATE(table<std::string, std::string>({
      {".macro m\nm\n.endm\nm", "nested more than 64 deep"},
      {".include \"deep.s\"", "nested more than 64 deep"},
      {".rept 1 << 40\n.endr", "1:7: the count is 1099511627776, but must be from 0 to 65536"},
      {".rept -1\n.endr", "the count is -1"},
      {".rept 65536\n.rept 65536\n.endr\n.endr", "more than 1,000,000 tokens"},
      {".rept 65536\nnop;nop;nop\n.endr", "more than 150,000 statements"},
      {".rept 17\n.include \"comment.s\"\n.endr", "more than 16 MiB"},
      {".rept 1001, i\n.entry e\\i\nnop\n.endr", "more than 1,000 entry points"},
      {chain_of_macros("m{0} 1; m{0} 1"), "more than 1,000,000 tokens"},
      {chain_of_macros("m{0} \\x + \\x"), "more than 1,000,000 tokens"},
      {chain_of_macros("m{0} \\x\\x"), "more than 1,000,000 tokens"},
      {".if " + std::string(9999, '!'), "nested too deeply"},
      {".zero 1 << 30", "this does not fit"},
  }));
  CHECK_THROWS_WITH(assembled(source), contains(message));
}

TEST_CASE("the work for all tiles together is bounded") {
  CHECK_THROWS_WITH(assemble(".rept 9999\nnop\n.endr", with_ipus(load_target("mk2"), 8), "test.s"),
                    contains("test.s:2:1: the tiles have more than 100,000,000 statements"));
}

}  // namespace
}  // namespace ipusim
