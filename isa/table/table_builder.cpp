#include "isa/table/table_builder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "support/error.h"

namespace ipusim::table {
namespace {

constexpr int kBranchBits = 20;
constexpr uint16_t kReservedMain = 1U << 14;
constexpr uint16_t kReadOnlyMain = 1U << kWorkerBaseRegister | 1U << kVertexBaseRegister;
constexpr uint16_t kReservedAux = 0x3F00;

Pipe pipe_of(uint32_t opcode) {
  if (opcode < 0x400) return Pipe::Main;
  return opcode < 0x800 ? Pipe::Aux : Pipe::Supervisor;
}

OperandSpec registers(int32_t last, uint8_t width, uint16_t reserved) {
  OperandSpec spec = immediate({}, 0, last, width);
  spec.reserved = reserved;
  return spec;
}

OperandSpec field_for(OperandKind kind, Access access) {
  switch (kind) {
    case OperandKind::Main:
      return registers(15, 1, kReservedMain | (access == Access::Read ? 0 : kReadOnlyMain));
    case OperandKind::MainPair:
      return registers(kGeneralMainRegisters - 2, 2, 0);
    case OperandKind::Aux:
    case OperandKind::AuxBroadcast:
    case OperandKind::AuxBroadcastLow:
      return registers(15, 1, kReservedAux);
    case OperandKind::AuxPair:
      return registers(14, 2, kReservedAux);
    case OperandKind::AuxQuad:
      return registers(kGeneralAuxRegisters - 4, 4, 0);
    case OperandKind::Branch:
      return signed_immediate({}, kBranchBits);
    case OperandKind::Csr:
    case OperandKind::Zone:
      return unsigned_immediate({}, 8);
    case OperandKind::Immediate:
      break;
  }
  throw InternalError("an immediate states its own range");
}

OperandSpec operand(OperandKind kind, std::string_view name, Access access) {
  OperandSpec spec = field_for(kind, access);
  spec.name = name;
  spec.kind = kind;
  spec.access = access;
  return spec;
}

}  // namespace

void TableBuilder::add(std::string mnemonic, uint32_t opcode,
                       std::initializer_list<OperandSpec> operands, std::string_view doc,
                       Semantics execute, RowTraits traits) {
  std::vector<OperandSpec>& fields = operand_lists_.emplace_back(operands);
  uint8_t used_bits = 0;
  for (OperandSpec& field : fields) {
    field.shift = used_bits;
    used_bits += field.bits;
  }
  const Pipe pipe = pipe_of(opcode);
  const bool workers_only = traits.workers_only || pipe == Pipe::Aux ||
                            std::ranges::any_of(fields, is_aux, &OperandSpec::kind);
  ensure((traits.memory != MemoryUse::None) == (traits.effects.accesses != nullptr),
         "an instruction that uses memory says where");
  effects_.push_back(traits.effects);
  rows_.push_back({
      .mnemonic = mnemonics_.emplace_back(std::move(mnemonic)),
      .opcode = opcode << kOpcodeShift,
      .opcode_mask = (~0U << used_bits) & (pipe == Pipe::Main ? ~kBundleBit : ~0U),
      .pipe = pipe,
      .slots = traits.slots,
      .transfers_control = traits.transfers_control,
      .operands = fields,
      .doc = doc,
      .execute = execute,
      .memory = traits.memory,
      .supervisor_may_issue = !workers_only,
      .waits_for_workers = traits.waits_for_workers,
      .amp_units = traits.amp_units,
  });
}

OperandSpec in(OperandKind kind, std::string_view name) {
  return operand(kind, name, Access::Read);
}

OperandSpec out(OperandKind kind, std::string_view name) {
  return operand(kind, name, Access::Write);
}

OperandSpec in_out(OperandKind kind, std::string_view name) {
  return operand(kind, name, Access::ReadWrite);
}

OperandSpec immediate(std::string_view name, int32_t min, int32_t max, uint8_t step) {
  const auto bits = static_cast<uint8_t>(std::bit_width(static_cast<uint32_t>(max - min) / step));
  return {.name = name, .bits = bits, .min = min, .max = max, .step = step};
}

OperandSpec unsigned_immediate(std::string_view name, int bits) {
  return immediate(name, 0, (1 << bits) - 1);
}

OperandSpec signed_immediate(std::string_view name, int bits) {
  return immediate(name, -(1 << (bits - 1)), (1 << (bits - 1)) - 1);
}

}  // namespace ipusim::table
