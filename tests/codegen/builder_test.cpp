#include "codegen/codelets/builder.h"

#include "isa/disassembler.h"
#include "support/error.h"
#include "tests/catch.h"

namespace ipusim {
namespace {

/// Mnemonics, with "+" joining the halves of a bundle.
std::string outline(const Codelet& codelet) {
  std::string text;
  for (const uint32_t word : codelet.code) {
    const DecodedInstruction instruction = *decode(word);
    const std::string line = format_instruction(instruction);
    text += line.substr(0, line.find(' ')) + (instruction.starts_bundle ? "+" : " ");
  }
  return text;
}

TEST_CASE("a load joins the instruction that last reads its register, never one that needs it") {
  CodeletBuilder b;
  const Register pointer = b.main();
  const Register x = b.aux_pair();
  const Register sum = b.aux_pair();
  b.emit("ld64step", x, kZero, pointer, 1);
  b.emit("f32v2add", sum, sum, x);
  b.emit("ld64step", x, kZero, pointer, 1);
  b.emit("f32v2mul", sum, sum, x);
  b.emit("st64", sum, pointer, kZero, 0);
  CHECK(outline(b.finish()) == "ld64step ld64step+f32v2add f32v2mul st64 ");
}

TEST_CASE("a repeat's body is whole bundles on an even word") {
  CodeletBuilder b;
  const Register x = b.aux();
  const bool starts_odd = GENERATE(false, true);
  if (starts_odd) b.emit("setzi", b.main(), 1);
  b.repeat(3, [&] { b.emit("f32add", x, x, x); });
  CHECK(outline(b.finish()) == (starts_odd ? "setzi rpt nop+f32add " : "rpt+fnop nop+f32add "));
}

TEST_CASE("registers come back when they go out of scope, and running out is an error") {
  CodeletBuilder b;
  const Register low = b.aux_quad();
  {
    const Register high = b.aux_quad();
    CHECK_THROWS_AS(b.aux(), InternalError);
  }
  CHECK(b.aux_quad().value == 4);
}

}  // namespace
}  // namespace ipusim
