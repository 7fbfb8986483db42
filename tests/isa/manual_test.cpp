// Keeps the instruction reference at the end of docs/isa.md the same as the table.
#include <fmt/format.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "isa/instruction.h"
#include "support/files.h"
#include "tests/catch.h"

namespace ipusim {
namespace {

constexpr const char* kManual = "docs/isa.md";
constexpr std::string_view kMarker =
    "<!-- Generated from the table: IPUSIM_REWRITE_DOCS=1 build/tests/isa_tests -->\n";

std::string describe(const OperandSpec& operand) {
  constexpr std::array kRegisterKinds = {"m", "M", "a", "A", "Q", "a:B", "a:BL"};
  if (is_main(operand.kind) || is_aux(operand.kind)) {
    return fmt::format("{} `{}`", operand.name,
                       kRegisterKinds.at(static_cast<size_t>(operand.kind)));
  }
  if (operand.kind != OperandKind::Immediate) return std::string(operand.name);
  const std::string step = operand.step > 1 ? fmt::format("/{}", operand.step) : "";
  return fmt::format("{} `{}..{}{}`", operand.name, operand.min, operand.max, step);
}

std::string reference_for(Pipe pipe, std::string_view heading) {
  std::string text = fmt::format(
      "\n### {}\n\n| Mnemonic | Operands | Opcode | Slots | Meaning |\n| --- | --- | --- | --- | "
      "--- |\n",
      heading);
  for (const Instruction& row : instruction_table()) {
    if (row.pipe != pipe) continue;
    std::vector<std::string> operands;
    for (const OperandSpec& operand : row.operands) operands.push_back(describe(operand));
    text += fmt::format("| `{}` | {} | {:03X} | {} | {} |\n", row.mnemonic,
                        fmt::join(operands, ", "), row.opcode >> 20, row.slots, row.doc);
  }
  return text;
}

TEST_CASE("The manual's instruction reference is current") {
  const std::string manual = read_text_file(kManual);
  const size_t marker = manual.find(kMarker);
  REQUIRE(marker != std::string::npos);
  const std::string current = manual.substr(0, marker + kMarker.size()) +
                              reference_for(Pipe::Main, "Main") + reference_for(Pipe::Aux, "Aux") +
                              reference_for(Pipe::Supervisor, "Supervisor");
  if (std::getenv("IPUSIM_REWRITE_DOCS") != nullptr) write_text_file(kManual, current);
  const bool is_current = read_text_file(kManual) == current;
  INFO("run this suite with IPUSIM_REWRITE_DOCS=1 to rewrite " << kManual);
  CHECK(is_current);
}

}  // namespace
}  // namespace ipusim
