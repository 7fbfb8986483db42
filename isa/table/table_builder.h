// How the files of this folder write the rows of the instruction table.
#pragma once

#include <cstdint>
#include <deque>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "isa/instruction.h"
#include "isa/machine/context.h"
#include "isa/machine/effects.h"

namespace ipusim::table {

using Operands = const OperandValues&;

/// An opcode is the top 12 bits of the word, and it gives the pipe: main below 0x400, aux below
/// 0x800, supervisor from 0xC00. Operands fill the word from bit 0, and a row whose operands
/// need more than 20 bits takes up several opcodes. Bits that are left over are zero.
inline constexpr int kOpcodeShift = 20;

struct RowTraits {
  uint8_t slots = 1;
  MemoryUse memory = MemoryUse::None;
  bool transfers_control = false;
  bool workers_only = false;  ///< implied by an aux operand
  bool waits_for_workers = false;
  uint8_t amp_units = 0;
  Effects effects;
};

class TableBuilder {
 public:
  void add(std::string mnemonic, uint32_t opcode, std::initializer_list<OperandSpec> operands,
           std::string_view doc, Semantics execute, RowTraits traits = {});

  /// They refer to the builder's storage.
  const std::vector<Instruction>& rows() const { return rows_; }
  const Effects& effects_of(const Instruction& row) const { return effects_[&row - rows_.data()]; }

 private:
  std::vector<Instruction> rows_;
  std::vector<Effects> effects_;
  std::deque<std::string> mnemonics_;
  std::deque<std::vector<OperandSpec>> operand_lists_;
};

void add_integer_rows(TableBuilder& table);
void add_control_rows(TableBuilder& table);
void add_memory_rows(TableBuilder& table);
void add_bitwise_rows(TableBuilder& table);
void add_float_rows(TableBuilder& table);
void add_conversion_rows(TableBuilder& table);
void add_accumulator_rows(TableBuilder& table);
void add_supervisor_rows(TableBuilder& table);

// Operands.

OperandSpec in(OperandKind kind, std::string_view name);
OperandSpec out(OperandKind kind, std::string_view name = "dst");
OperandSpec in_out(OperandKind kind, std::string_view name);

OperandSpec immediate(std::string_view name, int32_t min, int32_t max, uint8_t step = 1);
OperandSpec unsigned_immediate(std::string_view name, int bits);
OperandSpec signed_immediate(std::string_view name, int bits);

/// The kind of aux operand that holds a T.
template <typename T>
inline constexpr OperandKind kAuxKind = sizeof(T) == 4   ? OperandKind::Aux
                                        : sizeof(T) == 8 ? OperandKind::AuxPair
                                                         : OperandKind::AuxQuad;

}  // namespace ipusim::table
