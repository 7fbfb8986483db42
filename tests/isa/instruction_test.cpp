#include "isa/instruction.h"

#include <random>
#include <vector>

#include "isa/csr.h"
#include "tests/catch.h"

namespace ipusim {
namespace {

using OperandKind::AuxPair;
using OperandKind::Immediate;
using OperandKind::Main;

const Instruction& row(std::string_view mnemonic, const std::vector<OperandKind>& kinds) {
  const Instruction* found = find_instruction(mnemonic, kinds);
  REQUIRE(found != nullptr);
  return *found;
}

TEST_CASE("Encodings match those worked out by hand") {
  CHECK(encode(row("nop", {}), {}) == 0x3200'0000);
  CHECK(encode(row("add", {Main, Main, Immediate}), {1, 2, -1}) == 0x017F'FF21);
  CHECK(encode(row("add", {Main, Main, Main}), {1, 2, 3}, true) == 0xB000'0321);
  CHECK(encode(row("and64", {AuxPair, AuxPair, AuxPair}), {2, 4, 14}) == 0x4110'01D1);
  CHECK(encode(row("send", {Immediate, Immediate}), {64, 0x80004}) == 0xD080'007F);
}

TEST_CASE("Every row is found by its form, and decodes to what was encoded") {
  std::mt19937 random(1);
  for (const Instruction& row : instruction_table()) {
    CAPTURE(row.mnemonic, row.opcode);
    std::vector<OperandKind> kinds;
    for (const OperandSpec& spec : row.operands) kinds.push_back(spec.kind);
    CHECK(find_instruction(row.mnemonic, kinds) == &row);
    for (int trial = 0; trial < 20; ++trial) {
      OperandValues values{};
      for (size_t i = 0; i < kinds.size(); ++i) {
        const OperandSpec& spec = row.operands[i];
        values[i] = trial == 0 ? spec.min : trial == 1 ? spec.max : spec.max + 1;
        while (!spec.accepts(values[i])) {
          values[i] = spec.min + static_cast<int32_t>(random() % (spec.max - spec.min + 1));
        }
      }
      const bool bundled = row.pipe == Pipe::Main && trial % 2 == 0;
      const auto decoded = decode(encode(row, values, bundled));
      REQUIRE((decoded && decoded->row == &row && decoded->operands == values &&
               decoded->starts_bundle == bundled));
    }
  }
}

TEST_CASE("A word that decodes has only that one encoding") {
  std::mt19937 random(2);
  int instructions = 0;
  for (int trial = 0; trial < 200'000; ++trial) {
    const uint32_t word = random() & (trial % 2 == 0 ? ~0U : 0xFFF0'0FFF);
    const auto decoded = decode(word);
    if (!decoded) continue;
    ++instructions;
    if (encode(*decoded->row, decoded->operands, decoded->starts_bundle) != word) FAIL(word);
  }
  CHECK(instructions > 10'000);
  CHECK(!decode(0));
  CHECK(!decode(~0U));
}

TEST_CASE("What cannot be encoded is refused by name") {
  const Instruction& add = row("add", {Main, Main, Immediate});
  CHECK_THROWS_WITH(encode(add, {0, 0, 32768}),
                    "operand 'y' of 'add' is 32768, but must be from -32768 to 32767");
  CHECK_THROWS_WITH(encode(add, {13, 0, 0}), contains("read-only register"));
  CHECK_THROWS_WITH(encode(add, {0, 14, 0}),
                    "operand 'x' of 'add' is $m14, but names a reserved register");
  CHECK_THROWS_WITH(encode(row("not64", {AuxPair, AuxPair}), {1, 0}), contains("multiple of 2"));
  CHECK_THROWS_WITH(encode(row("sync", {OperandKind::Zone}), {9}), contains("no meaning"));
  CHECK_THROWS_WITH(encode(row("fnop", {}), {}, true), contains("cannot start a bundle"));
}

TEST_CASE("CSRs and zones go by their names") {
  CHECK(csr_named("PRNG_1_0") == Csr::Prng10);
  CHECK(to_string(Csr::CccsLoad) == "CCCSLOAD");
  CHECK(zone_named("internal") == Zone::Internal);
  CHECK(!csr_named("internal"));
}

}  // namespace
}  // namespace ipusim
