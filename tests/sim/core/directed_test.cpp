#include <fmt/core.h>

#include <bit>
#include <set>
#include <sstream>

#include "isa/instruction.h"
#include "support/float_formats.h"
#include "tests/catch.h"
#include "tests/sim/core/directed_cases.h"
#include "tests/sim/core/test_tile.h"

namespace ipusim::testing {
namespace {

constexpr uint32_t kRegisters = 0x60000;
constexpr uint32_t kWeights = 0x64000;
constexpr uint32_t kCaseCode = kCode + 0x200;
constexpr int kWeightWords = 64;

std::vector<uint32_t> parse_words(std::string text) {
  const char type = text[1] == ':' ? text[0] : 'i';
  std::istringstream items(type == 'i' ? text : text.substr(2));
  std::vector<uint32_t> words;
  size_t count = 0;
  for (std::string item; std::getline(items, item, ','); ++count) {
    if (type == 'i') {
      words.push_back(static_cast<uint32_t>(std::stoll(item, nullptr, 0)));
      continue;
    }
    const float value = item == "ones" ? std::bit_cast<float>(~0U) : std::stof(item);
    if (type == 'f') {
      words.push_back(std::bit_cast<uint32_t>(value));
    } else if (count % 2 == 0) {
      words.push_back(float_to_half(value));
    } else {
      words.back() |= uint32_t{float_to_half(value)} << 16;
    }
  }
  return words;
}

void set_state(TestTile& tile, const std::string& state) {
  std::istringstream settings(state);
  for (std::string setting; settings >> setting;) {
    const size_t equals = setting.find('=');
    const int first_register = setting[0] == 'a' ? kGeneralMainRegisters : 0;
    const uint32_t address = setting[0] == '0'
                                 ? std::stoul(setting, nullptr, 0)
                                 : kRegisters + 4 * (first_register + std::stoi(setting.substr(1)));
    tile.write(address, parse_words(setting.substr(equals + 1)));
  }
}

void set_weights(TestTile& tile, const WorkerCase& test) {
  const bool halves = test.code.starts_with("f16");
  for (int n = 0; n < kWeightWords; ++n) {
    tile.write(kWeights + 8 * n, parse_words(halves ? fmt::format("h:{},0,1,2", n)
                                                    : fmt::format("f:{},{}", 2 * n, 2 * n + 1)));
  }
}

Executable assemble_case(const WorkerCase& test) {
  std::string supervisor = fmt::format("setzi $m0, {}; put $CCCSLOAD, $m0\n", kWeights);
  for (int n = 0; n < kWeightWords; ++n) supervisor += fmt::format("ld64putcs {}\n", n);
  return assemble_tile(
      supervisor +
      on_one_worker(fmt::format("{}bri test\nback: {}exitz $m15\n.align 0x200\ntest:\n{}\nbri back",
                                load_registers(), store_registers(), test.code)));
}

std::vector<WorkerCase> worker_cases() {
  std::vector<WorkerCase> cases = integer_cases();
  for (const WorkerCase& test : float_cases()) cases.push_back(test);
  return cases;
}

std::vector<ProgramCase> program_cases() {
  std::vector<ProgramCase> cases = timing_cases();
  for (const ProgramCase& test : fault_cases()) cases.push_back(test);
  return cases;
}

void collect_rows(const Executable& program, uint32_t from, std::set<const Instruction*>& rows) {
  const TestTile tile(program, {});
  const size_t words = (tile.core.writable_base() - from) / kInstructionBytes;
  for (const uint32_t word : tile.read<uint32_t>(from, words)) {
    if (const auto decoded = decode(word)) rows.insert(decoded->row);
  }
}

TEST_CASE("Each instruction gives the results worked out by hand") {
  constexpr size_t kRegisterWords = kGeneralMainRegisters + kGeneralAuxRegisters;
  for (const WorkerCase& test : worker_cases()) {
    CAPTURE(test.code, test.before);
    const Executable program = assemble_case(test);
    TestTile expected(program, {});
    set_weights(expected, test);
    set_state(expected, test.before);
    const std::vector<std::byte> before(expected.memory.begin(), expected.memory.end());
    set_state(expected, test.after);
    for (const Engine engine : all_engines()) {
      TestTile tile(program, engine);
      std::memcpy(tile.memory.data(), before.data(), before.size());
      CHECK_THAT(tile.run(), contains("end @"));
      CHECK(tile.read<uint32_t>(kRegisters, kRegisterWords) ==
            expected.read<uint32_t>(kRegisters, kRegisterWords));
      CHECK(tile.has_memory_of(expected));
    }
  }
}

TEST_CASE("Programs stop and fault in the cycles derived on paper") {
  for (const ProgramCase& test : program_cases()) {
    CAPTURE(test.name);
    const Executable program = assemble_tile(test.source, test_target(test.target));
    for (const Engine engine : all_engines())
      CHECK(TestTile(program, engine).run() == test.history);
  }
}

TEST_CASE("Every row of the instruction table has a directed case") {
  std::set<const Instruction*> tested;
  for (const WorkerCase& test : worker_cases())
    collect_rows(assemble_case(test), kCaseCode, tested);
  for (const ProgramCase& test : program_cases()) {
    const Target target = test_target(test.target);
    collect_rows(assemble_tile(test.source, target), target.memory_base, tested);
  }
  for (const Instruction& row : instruction_table()) {
    CAPTURE(row.mnemonic, row.opcode);
    CHECK(tested.contains(&row));
  }
}

}  // namespace
}  // namespace ipusim::testing
