// The main pipe, and the aux pipe's logic.
#include <fmt/core.h>

#include "tests/sim/core/directed_cases.h"

namespace ipusim::testing {
namespace {

using Cases = std::vector<WorkerCase>;

/// With y in a register, and also as an immediate. `file` is m or a.
void add_binary(Cases& cases, const char* mnemonic, int64_t x, int64_t y, int64_t result,
                char file = 'm', bool has_immediate = true) {
  const std::string before = fmt::format("{}0=99,{},{}", file, x, y);
  const std::string after = fmt::format("{}0={}", file, result);
  cases.push_back({fmt::format("{0} ${1}0, ${1}1, ${1}2", mnemonic, file), before, after});
  if (!has_immediate) return;
  cases.push_back({fmt::format("{0} ${1}0, ${1}1, {2}", mnemonic, file, y), before, after});
}

void add_arithmetic(Cases& cases) {
  add_binary(cases, "add", 5, -7, -2);
  add_binary(cases, "add", 0xFFFFFFFF, 2, 1);
  add_binary(cases, "mul", 0x40000001, -4, -4);
  add_binary(cases, "min", 3, -1, -1);
  add_binary(cases, "max", 3, -1, 3);
  add_binary(cases, "cmpeq", -4, -4, 1);
  add_binary(cases, "cmpeq", 0xFFFC, -4, 0);
  add_binary(cases, "cmpne", 4, 4, 0);
  add_binary(cases, "cmpne", 4, 5, 1);
  add_binary(cases, "cmpslt", -1, 0, 1);
  add_binary(cases, "cmpslt", 2, 2, 0);
  add_binary(cases, "cmpult", -1, 0, 0);
  add_binary(cases, "cmpult", 0x10000, -1, 1);
  add_binary(cases, "shl", 0x80000003, 4, 0x30);
  add_binary(cases, "shl", 1, 33, 2, 'm', false);
  add_binary(cases, "shr", 0x80000030, 4, 0x08000003);
  add_binary(cases, "shrs", 0x80000030, 4, 0xF8000003);
  add_binary(cases, "sub", 5, 7, -2, 'm', false);
  cases.insert(cases.end(),
               {
                   {"sub $m0, $m1, 7", "m1=5", "m0=2"},
                   {"abs $m0, $m0; abs $m1, $m1; abs $m2, $m2", "m0=-9,9,0x80000000", "m0=9"},
                   {"clz $m0, $m0; clz $m1, $m1", "m0=0,0x00010000", "m0=32,15"},
                   {"popc $m0, $m0", "m0=0xF0000101", "m0=6"},
                   {"movz $m0, $m2, $m3; movz $m1, $m15, $m3", "m0=1,2,8,9", "m0=9"},
                   {"add $m15, $m1, 1; add $m0, $m15, 0", "m0=4,4", "m0=0"},
               });
}

void add_logic(Cases& cases) {
  for (const char file : {'m', 'a'}) {
    add_binary(cases, "and", 0xF00C, 0xA, 0x8, file);
    add_binary(cases, "andc", 0xF00C, 0xA, 0xF004, file);
    add_binary(cases, "or", 0xF00C, 0xA, 0xF00E, file);
    add_binary(cases, "sort4x16lo", 0x22221111, 0x44443333, 0x33331111, file, false);
    add_binary(cases, "sort4x16hi", 0x22221111, 0x44443333, 0x44442222, file, false);
    add_binary(cases, "roll16", 0x22221111, 0x44443333, 0x33332222, file, false);
    cases.push_back({fmt::format("setzi ${0}0, 0xFEDCB; orhi ${0}1, ${0}0, 0x987", file),
                     fmt::format("{}0=-1", file), fmt::format("{}0=0xFEDCB,0x987FEDCB", file)});
  }
  add_binary(cases, "xor", 0xC, 0xA, 0x6, 'm', false);
  add_binary(cases, "xnor", 0xC, 0xA, 0xFFFFFFF9, 'm', false);
  cases.insert(cases.end(),
               {
                   {"nop; fnop", "m0=1 a0=2", ""},
                   {"atom $m0, $a3", "a3=0x7F800001", "m0=0x7F800001"},
                   {"not $a0, $a1; not64 $a4:5, $a2:3", "a1=0,1,2", "a0=-1 a4=-2,-3"},
                   {"and64 $a0:1, $a2:3, $a4:5", "a2=12,6,10,3", "a0=8,2"},
                   {"andc64 $a0:1, $a2:3, $a4:5", "a2=12,6,10,3", "a0=4,4"},
                   {"or64 $a0:1, $a2:3, $a4:5", "a2=12,6,10,3", "a0=14,7"},
                   {"sort4x32lo $a0:1, $a2:3, $a4:5", "a2=1,2,3,4", "a0=1,3"},
                   {"sort4x32hi $a0:1, $a2:3, $a4:5", "a2=1,2,3,4", "a0=2,4"},
                   {"roll32 $a0:1, $a2:3, $a4:5", "a2=1,2,3,4", "a0=2,3"},
                   {"not64 $a14:15, $a0:1; or64 $a0:1, $a14:15, $a14:15", "a0=1,2", "a0=0,0"},
               });
}

void add_control(Cases& cases) {
  // m1 counts the additions that were not skipped.
  const auto skips = [&](const char* mnemonic, int x, bool taken) {
    cases.push_back({fmt::format("{} $m0, over; add $m1, $m1, 1; over:", mnemonic),
                     fmt::format("m0={}", x), taken ? "" : "m1=1"});
  };
  for (const int x : {-1, 0, 1}) {
    skips("brz", x, x == 0);
    skips("brnz", x, x != 0);
    skips("brneg", x, x == -1);
    skips("brpos", x, x != -1);
  }
  cases.insert(
      cases.end(),
      {
          {"bri over; add $m1, $m1, 1; over:", "", ""},
          {"top: add $m1, $m1, 10; brnzdec $m0, top", "m0=3", "m0=0,40"},
          {"call $m10, f; bri over; f: add $m0, $m0, 1; br $m10; over: sub $m10, $m10, $m11",
           "m11=0x4C200", "m0=1 m10=4"},
          {"nop; rpt 5, 1; { add $m0, $m0, 1; fnop }; { add $m1, $m1, $m0; fnop }", "", "m0=5,15"},
          {"{ rpt $m2, 0; not $a0, $a0 }; { add $m0, $m0, 2; fnop }", "m2=4", "m0=8 a0=-1"},
          {"nop; rpt $m15, 0; { add $m0, $m0, 2; fnop }; add $m1, $m1, 1", "", "m1=1"},
          {"get $m0, $WSR; get $m1, $VERTEX_BASE; get $m2, $WORKER_BASE; get $m3, $COUNT_U",
           "m0=9,9,9,9", "m0=0,0x60000,0,0"},
          {"uput $TAS, $a0; uget $a1, $TAS; uput $FP_CTL, $a2; uget $a3, $FP_CTL", "a0=7,0,0x80000",
           "a1=7 a3=0x80000"},
      });
}

/// All four ways to address the item of `bytes` at 0x80010. `data` is the first operand.
void add_transfer(Cases& cases, const char* mnemonic, const char* data, int bytes,
                  const std::string& before, const std::string& after) {
  for (const char* amount : {"$m6", "3"}) {
    cases.push_back({fmt::format("{} {}, $m4, $m5, {}", mnemonic, data, amount),
                     fmt::format("m4=0x80000,{},3 {}", 16 - 3 * bytes, before), after});
  }
  for (const char* amount : {"$m6", "-3"}) {
    cases.push_back({fmt::format("{}step {}, $m4, $m5+=, {}", mnemonic, data, amount),
                     "m4=0x80000,16,-3 " + before, fmt::format("m5={} {}", 16 - 3 * bytes, after)});
  }
}

void add_memory(Cases& cases) {
  const std::string held = "0x80010=0x1234A5F6,2,3,4";
  add_transfer(cases, "ldz8", "$m0", 1, held, "m0=0xF6");
  add_transfer(cases, "lds8", "$m0", 1, held, "m0=0xFFFFFFF6");
  add_transfer(cases, "ldz16", "$m0", 2, held, "m0=0xA5F6");
  add_transfer(cases, "lds16", "$m0", 2, held, "m0=0xFFFFA5F6");
  add_transfer(cases, "ldb16", "$a1", 2, held, "a1=0xA5F6A5F6");
  add_transfer(cases, "ld32", "$m0", 4, held, "m0=0x1234A5F6");
  add_transfer(cases, "ld32", "$a1", 4, held, "a1=0x1234A5F6");
  add_transfer(cases, "ld64", "$a2:3", 8, held, "a2=0x1234A5F6,2");
  add_transfer(cases, "ld128", "$a4:7", 16, held, "a4=0x1234A5F6,2,3,4");
  add_transfer(cases, "st32", "$m0", 4, "m0=7,8", "0x80010=7");
  add_transfer(cases, "st32", "$a1", 4, "a1=7,8", "0x80010=7");
  add_transfer(cases, "st64", "$a2:3", 8, "a2=7,8", "0x80010=7,8");
}

void add_paced(Cases& cases) {
  // The pointers 0x70000, 0x74010 and 0x78000, and the strides 2, -1 and 4. Each use of an
  // instruction is followed by another that shows where the pointers went.
  const std::string before =
      "m0=0x02070000,0x1E0000E8,0x004FFC02 a4=7,8,9,10 0x70000=1,2,11,12,21,22 0x74008=13,14,3,4";
  const auto twice = [&](const char* first, const char* second, const char* after) {
    cases.push_back({fmt::format("{}; {}; setzi $m0, 0; setzi $m1, 0", first, second), before,
                     std::string("m0=0,0 ") + after});
  };
  cases.push_back(
      {"tapack $m0:1, $m2, $m3, $m4", "m2=0xFFE70000,0x74010,0x78000", "m0=0x02070000,0x1E0000E8"});
  twice("ld2x64pace $a0:1, $a2:3, $m0:1+=, $m2, 0b1001", "ld2x64pace $a4:5, $a6:7, $m0:1+=, $m2, 0",
        "a0=1,2,3,4,21,22,13,14");
  twice("ldst64pace $a0:1, $a4:5, $m0:1+=, $m2, 0b1100", "ldst64pace $a6:7, $a6:7, $m0:1+=, $m2, 0",
        "a0=1,2 a6=11,12 0x78000=7,8 0x78020=9,10");
  twice("ld2xst64pace $a0:3, $a4:5, $m0:1+=, $m2, 0b001001",
        "ld2xst64pace $a4:7, $a6:7, $m0:1+=, $m2, 0", "a0=1,2,3,4,21,22,13,14 0x78000=7,8,9,10");
  twice("st64pace $a4:5, $m0:1+=, $m2, 2", "st64pace $a6:7, $m0:1+=, $m2, 0", "0x77FF8=9,10,7,8");

  // Both halves of a bundle see the old registers.
  cases.push_back({"{ ldst64pace $a0:1, $a4:5, $m0:1+=, $m2, 0; not64 $a4:5, $a0:1 }", before,
                   "m0=0x02070008,0x1E0020E8 a0=1,2 a4=-1,-1 0x78000=7,8"});
}

}  // namespace

std::vector<WorkerCase> integer_cases() {
  Cases cases;
  add_arithmetic(cases);
  add_logic(cases);
  add_control(cases);
  add_memory(cases);
  add_paced(cases);
  return cases;
}

}  // namespace ipusim::testing
