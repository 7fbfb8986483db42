#include "isa/instruction.h"

#include <algorithm>
#include <map>
#include <string>

#include "isa/csr.h"
#include "isa/table/table_builder.h"
#include "support/error.h"

namespace ipusim {
namespace {

using table::kOpcodeShift;

class InstructionSet {
 public:
  InstructionSet() {
    table::add_integer_rows(builder_);
    table::add_control_rows(builder_);
    table::add_memory_rows(builder_);
    table::add_bitwise_rows(builder_);
    table::add_float_rows(builder_);
    table::add_conversion_rows(builder_);
    table::add_accumulator_rows(builder_);
    table::add_supervisor_rows(builder_);
    for (const Instruction& row : rows()) {
      claim_opcodes(row);
      by_mnemonic_.emplace(row.mnemonic, &row);
    }
  }

  std::span<const Instruction> rows() const { return builder_.rows(); }
  const Effects& effects_of(const Instruction& row) const { return builder_.effects_of(row); }
  const Instruction* candidate(uint32_t word) const { return by_opcode_[word >> kOpcodeShift]; }
  auto forms(std::string_view mnemonic) const { return by_mnemonic_.equal_range(mnemonic); }

 private:
  void claim_opcodes(const Instruction& row) {
    ensure((row.opcode & ~row.opcode_mask) == 0, "operands do not overlap their opcode");
    const uint32_t free_bits = ~row.opcode_mask >> kOpcodeShift;
    for (uint32_t bits = free_bits;; bits = (bits - 1) & free_bits) {
      const Instruction*& owner = by_opcode_[row.opcode >> kOpcodeShift | bits];
      ensure(owner == nullptr, "opcodes are disjoint");
      owner = &row;
      if (bits == 0) break;
    }
  }

  table::TableBuilder builder_;
  std::array<const Instruction*, 1U << (32 - kOpcodeShift)> by_opcode_{};
  std::multimap<std::string_view, const Instruction*> by_mnemonic_;
};

const InstructionSet& instruction_set() {
  static const InstructionSet set;
  return set;
}

/// For a value that is in range and a multiple of the step.
inline bool is_defined(const OperandSpec& spec, int32_t value) {
  if (spec.kind == OperandKind::Csr) return !to_string(static_cast<Csr>(value)).empty();
  if (spec.kind == OperandKind::Zone) return !to_string(static_cast<Zone>(value)).empty();
  return spec.reserved == 0 || (spec.reserved >> value & 1) == 0;
}

/// A register as it is written, or a number.
std::string as_written(const OperandSpec& spec, int32_t value) {
  if (is_main(spec.kind)) return fmt::format("$m{}", value);
  return is_aux(spec.kind) ? fmt::format("$a{}", value) : std::to_string(value);
}

std::string why_refused(const OperandSpec& spec, int32_t value) {
  if (value < spec.min || value > spec.max) {
    return fmt::format("must be from {} to {}", spec.min, spec.max);
  }
  if ((value - spec.min) % spec.step != 0) {
    return fmt::format("must be a multiple of {}", spec.step);
  }
  if (spec.reserved == 0) return "has no meaning";
  return spec.access == Access::Read ? "names a reserved register"
                                     : "names a reserved or read-only register";
}

}  // namespace

bool OperandSpec::accepts(int32_t value) const {
  return value >= min && value <= max && (value - min) % step == 0 && is_defined(*this, value);
}

std::span<const Instruction> instruction_table() { return instruction_set().rows(); }

const Effects& effects_of(const Instruction& row) { return instruction_set().effects_of(row); }

const Instruction* find_instruction(std::string_view mnemonic, std::span<const OperandKind> kinds) {
  for (auto [form, end] = instruction_set().forms(mnemonic); form != end; ++form) {
    const Instruction* row = form->second;
    if (std::ranges::equal(row->operands, kinds, {}, &OperandSpec::kind)) return row;
  }
  return nullptr;
}

uint32_t encode(const Instruction& row, const OperandValues& operands, bool starts_bundle) {
  if (starts_bundle && row.pipe != Pipe::Main) {
    fail("'{}' cannot start a bundle: only a main instruction can", row.mnemonic);
  }
  uint32_t word = row.opcode | (starts_bundle ? kBundleBit : 0);
  for (size_t i = 0; i < row.operands.size(); ++i) {
    const OperandSpec& spec = row.operands[i];
    if (!spec.accepts(operands[i])) {
      fail("operand '{}' of '{}' is {}, but {}", spec.name, row.mnemonic,
           as_written(spec, operands[i]), why_refused(spec, operands[i]));
    }
    word |= static_cast<uint32_t>(operands[i] - spec.min) / spec.step << spec.shift;
  }
  return word;
}

std::optional<DecodedInstruction> decode(uint32_t word) {
  // One named result, so that it is built in place: the supervisor decodes all that it issues.
  std::optional<DecodedInstruction> decoded;
  const Instruction* row = instruction_set().candidate(word);
  if (row == nullptr || (word & row->opcode_mask) != row->opcode) return decoded;
  decoded.emplace(row, OperandValues{}, row->pipe == Pipe::Main && (word & kBundleBit) != 0);
  for (size_t i = 0; i < row->operands.size(); ++i) {
    const OperandSpec& spec = row->operands[i];
    const auto field = static_cast<int32_t>((word >> spec.shift) & ((1U << spec.bits) - 1));
    const int32_t value = spec.min + field * spec.step;
    if (value > spec.max || !is_defined(spec, value)) {
      decoded.reset();
      break;
    }
    decoded->operands[i] = value;
  }
  return decoded;
}

}  // namespace ipusim
