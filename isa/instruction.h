// The instruction table as assemblers and compilers see it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace ipusim {

inline constexpr int kInstructionBytes = 4;
inline constexpr int kMaxOperands = 5;

/// Set in a main instruction, it makes a bundle of it and the aux instruction that follows.
inline constexpr uint32_t kBundleBit = 0x8000'0000;

// Registers. m0-m11 and a0-a7 are general.
inline constexpr int kGeneralMainRegisters = 12;
inline constexpr int kGeneralAuxRegisters = 8;
inline constexpr int kWorkerBaseRegister = 12;
inline constexpr int kVertexBaseRegister = 13;
inline constexpr int kZeroRegister = 15;  ///< m15 and a15; the pair a14:15 is zero too

enum class Pipe : uint8_t { Main, Aux, Supervisor };

/// A register operand's value is the number of its first register.
enum class OperandKind : uint8_t {
  Main,             ///< $m0
  MainPair,         ///< $m0:1
  Aux,              ///< $a0
  AuxPair,          ///< $a0:1
  AuxQuad,          ///< $a0:3
  AuxBroadcast,     ///< $a0:B, one f32 in every lane
  AuxBroadcastLow,  ///< $a0:BL, the low f16 in every lane
  Immediate,
  Branch,  ///< a distance in words from the first word of this instruction or bundle
  Csr,
  Zone,
};

constexpr bool is_main(OperandKind kind) { return kind <= OperandKind::MainPair; }
constexpr bool is_aux(OperandKind kind) {
  return kind >= OperandKind::Aux && kind <= OperandKind::AuxBroadcastLow;
}

enum class Access : uint8_t { Read, Write, ReadWrite };

struct OperandSpec {
  std::string_view name;
  OperandKind kind = OperandKind::Immediate;
  Access access = Access::Read;
  uint8_t shift = 0;  ///< where its field lies in the word
  uint8_t bits = 0;
  int32_t min = 0;  ///< the values that it takes
  int32_t max = 0;
  uint8_t step = 1;       ///< the field holds (value - min) / step
  uint16_t reserved = 0;  ///< bit n: register n may not be named

  bool accepts(int32_t value) const;
};

using OperandValues = std::array<int32_t, kMaxOperands>;

struct Context;

/// What an instruction does to the worker or supervisor that issues it.
using Semantics = void (*)(Context&, const OperandValues&);

/// An instruction that both loads and stores counts as a store.
enum class MemoryUse : uint8_t { None, Load, Store };

/// One row of the table. Forms of a mnemonic that differ in operand kinds are separate rows.
struct Instruction {
  std::string_view mnemonic;
  uint32_t opcode = 0;  ///< the fixed bits of the word
  uint32_t opcode_mask = 0;
  Pipe pipe = Pipe::Main;
  uint8_t slots = 1;
  bool transfers_control = false;  ///< branches, exits and `rpt`
  std::span<const OperandSpec> operands;
  std::string_view doc;
  Semantics execute = nullptr;
  MemoryUse memory = MemoryUse::None;
  bool supervisor_may_issue = false;
  bool waits_for_workers = false;  ///< when the supervisor issues it
  uint8_t amp_units = 0;           ///< the fewest that the tile must have
};

struct DecodedInstruction {
  const Instruction* row = nullptr;
  OperandValues operands{};
  bool starts_bundle = false;  ///< the next word is its aux half
};

std::span<const Instruction> instruction_table();

/// Null if the mnemonic has no such form.
const Instruction* find_instruction(std::string_view mnemonic, std::span<const OperandKind> kinds);

/// Throws Error, naming the operand and its range, if a value cannot be encoded.
uint32_t encode(const Instruction& row, const OperandValues& operands, bool starts_bundle = false);

/// Nothing if the word is no instruction.
std::optional<DecodedInstruction> decode(uint32_t word);

}  // namespace ipusim
