// No program reaches host memory outside its tile. A TestTile's memory lies between pages that
// trap, so an access that an engine fails to refuse ends the tests.
#include <fmt/core.h>

#include <algorithm>

#include "isa/disassembler.h"
#include "tests/catch.h"
#include "tests/sim/core/test_tile.h"
#include "tests/sim/programs.h"

namespace ipusim::testing {
namespace {

constexpr uint32_t kEnd = 0xE8000;
constexpr std::array<uint32_t, 7> kOutside{0,          kCode - 16, kEnd,      0x1FFFF0,
                                           0x7FFFFFF0, 0x80000000, 0xFFFFFFF0};

std::string set(int reg, uint32_t value) {
  return fmt::format("setzi $m{0}, {1}; orhi $m{0}, $m{0}, {2}\n", reg, value & 0xFFFFF,
                     value >> 20);
}

void check_faults(const std::string& source, const std::string& fault = "bad address") {
  INFO(source);
  const Executable program = assemble_tile(source);
  for (const Engine engine : all_engines()) {
    CAPTURE(engine.kind, engine.level);
    CHECK_THAT(TestTile(program, engine).run(), contains(fault));
  }
}

std::string repeated(const std::string& bundles) {
  return ".align 8\n{ rpt 4000, (done - .) / 8 - 2; fnop }\n" + bundles + "\ndone: exitz $m15";
}

bool has_operand(const Instruction& row, std::string_view name) {
  return std::ranges::count(row.operands, name, &OperandSpec::name) > 0;
}

/// At m2 + m3, or the pointers m6:7. A stride is `stride`, which m4 holds too.
std::string access(const Instruction& row, int stride) {
  DecodedInstruction result{&row};
  for (size_t i = 0; i < row.operands.size(); ++i) {
    const OperandSpec& spec = row.operands[i];
    const bool in_register = spec.kind == OperandKind::Main;
    int32_t& value = result.operands[i];
    if (spec.name == "base") value = 2;
    if (spec.name == "delta") value = 3;
    if (spec.name == "stride") value = in_register ? 4 : stride;
    if (spec.name == "pointers") value = 6;
    if (spec.name == "dst1") value = 2;
    if (in_register && (spec.name == "offset" || spec.name == "strides")) value = kZeroRegister;
  }
  return format_instruction(result);
}

TEST_CASE("Every load and store is refused outside the tile") {
  for (const Instruction& row : instruction_table()) {
    if (row.memory == MemoryUse::None) continue;
    const std::string text = access(row, 0);
    for (const uint32_t address : kOutside) {
      const std::string start = set(2, address);
      if (row.pipe == Pipe::Supervisor) {
        check_faults(fmt::format("{}put $CCCSLOAD, $m2; {}", start, text));
        continue;
      }
      if (row.supervisor_may_issue) check_faults(start + text);
      const std::string worker = start + "tapack $m6:7, $m2, $m2, $m2\n";
      check_faults(on_one_worker(worker + text));
      check_faults(on_one_worker(worker + repeated(fmt::format("{{ {}; fnop }}", text))));
    }
  }
}

TEST_CASE("A loop that steps off either end of the tile stops there") {
  for (const Instruction& row : instruction_table()) {
    if (row.memory == MemoryUse::None || !has_operand(row, "stride")) continue;
    for (const int stride : {1, -1, 127, -128}) {
      const std::string start = set(2, stride > 0 ? kEnd - 1024 : kCode + 1024) + set(4, stride);
      check_faults(
          on_one_worker(start + repeated(fmt::format("{{ {}; fnop }}", access(row, stride)))));
    }
  }
}

TEST_CASE("A copy stops when either of its pointers leaves the tile") {
  const std::string stepped =
      "{ ld64step $a0:1, $m15, $m2+=, $m4; fnop }\n{ st64step $a0:1, $m15, $m3+=, $m5; fnop }";
  const std::string paced = "{ ldst64pace $a0:1, $a0:1, $m6:7+=, $m15, 0; fnop }";
  const auto copy = [](uint32_t from, uint32_t to, const std::string& start,
                       const std::string& body) {
    check_faults(on_one_worker(set(2, from) + set(3, to) + start + repeated(body)));
  };
  // The largest strides wrap round 32 bits, some of them back to just beside the tile.
  for (const uint32_t stride : {1U, 0x10000U, 0x0FFFFFFFU, 0x20000001U, 0x80000001U, 0xFFFF0000U}) {
    copy(kEnd - 1024, 0x60000, set(4, stride) + set(5, 1), stepped);
    copy(0x60000, kEnd - 1024, set(4, 1) + set(5, stride), stepped);
  }
  copy(kEnd - 1024, 0x60000, "tapack $m6:7, $m2, $m15, $m3\n", paced);
  copy(0x60000, kEnd - 1024, "tapack $m6:7, $m2, $m15, $m3\n", paced);
}

TEST_CASE("No instruction is fetched from outside the tile") {
  for (const uint32_t address : kOutside) {
    for (const std::string& source :
         {set(2, address) + "br $m2", on_one_worker(set(2, address) + "br $m2"),
          set(2, address) + "run $m2, $m15, 0; exitz $m15"}) {
      check_faults(source, "bad program counter");
    }
  }
}

TEST_CASE("Running off the end of the code asks for an exit") {
  CHECK_THROWS_WITH(Device(program("nop")).run({}), contains("Is an `exitz` or a branch missing?"));
  CHECK_THROWS_WITH(Device(program("br $m15")).run({}), !contains("exitz"));
}

TEST_CASE("An exchange does not reach the tile that lies next on the host") {
  const auto exchange = [](uint32_t from, uint32_t to) {
    return program(fmt::format(R"(
      .tiles 0
        sync internal; delay 29; send 4, {}; sync receive; exitz $m15
      .tiles 1
        sync internal; delayxpic 1, 0; delaypic 0, {}; delay 99; sync receive; exitz $m15
    )",
                               from, to));
  };
  for (const EngineKind engine : {EngineKind::Reference, EngineKind::Fast}) {
    CHECK_THROWS_WITH(Device(exchange(kEnd - 8, kInterleaved), {.engine = engine}).run({}),
                      contains("bad address on tile 0"));

    const auto overrun = exchange(kInterleaved, kEnd - 8);
    overrun->variables.push_back(
        {"next", {DType::I32, {2}}, DType::I32, {{2, kCode, 0, {{2, 1, 1}}}}});
    Device device(overrun, {.engine = engine});
    const std::vector<int32_t> canary{5, 7};
    device.write_variable("next", tensor(DType::I32, {2}, canary));
    CHECK_THROWS_WITH(device.run({}), contains("bad address on tile 1"));
    CHECK(values_of(device.read_variable("next")) == canary);
  }
}

}  // namespace
}  // namespace ipusim::testing
