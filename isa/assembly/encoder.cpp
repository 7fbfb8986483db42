#include "isa/assembly/encoder.h"

#include <utility>

namespace ipusim::assembly {
namespace {

int32_t operand_value(const OperandSpec& spec, const Expression& expression, Scope& scope,
                      int64_t address) {
  if (spec.kind != OperandKind::Branch) {
    // 0xffffffff and -1 are the same word.
    return static_cast<int32_t>(
        scope.evaluate_in(expression, address, INT32_MIN, UINT32_MAX, "the operand"));
  }
  const int64_t destination = scope.evaluate_destination(expression, address);
  if (destination % kInstructionBytes != 0 || destination < INT32_MIN || destination > UINT32_MAX) {
    fail_at(expression.at, "no instruction can start at {:#x}", destination);
  }
  return static_cast<int32_t>((destination - address) / kInstructionBytes);
}

}  // namespace

void append_bits(std::vector<std::byte>& bytes, uint64_t bits, int count) {
  for (int i = 0; i < count; ++i) bytes.push_back(static_cast<std::byte>(bits >> 8 * i));
}

void append_code(std::vector<std::byte>& bytes, const Code& code, Scope& scope, int64_t address) {
  bool starts_bundle = code.instructions.size() == 2;
  for (const ParsedInstruction& instruction : code.instructions) {
    OperandValues values{};
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      values[i] =
          operand_value(instruction.row->operands[i], instruction.operands[i], scope, address);
    }
    const uint32_t word = attributed_to(instruction.at, [&] {
      return encode(*instruction.row, values, std::exchange(starts_bundle, false));
    });
    append_bits(bytes, word, kInstructionBytes);
  }
}

void append_values(std::vector<std::byte>& bytes, const Values& values, Scope& scope,
                   int64_t address) {
  const int64_t range = int64_t{1} << 8 * values.bytes_each;
  for (const Expression& expression : values.values) {
    append_bits(bytes, scope.evaluate_in(expression, address, -range / 2, range - 1, "the value"),
                values.bytes_each);
  }
}

}  // namespace ipusim::assembly
