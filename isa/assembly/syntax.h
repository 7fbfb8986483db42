// A parsed source. It is the same for every tile: expressions are worked out later, tile by tile.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "isa/assembly/expression.h"
#include "isa/executable.h"
#include "isa/instruction.h"

namespace ipusim::assembly {

/// In the order that they lie in memory.
enum class Section : uint8_t { Text, Data, Interleaved };

struct ParsedInstruction {
  Location at;
  const Instruction* row = nullptr;
  std::vector<Expression> operands;  ///< a register is its number; a branch, its destination
};

/// An instruction, or the two of a bundle.
struct Code {
  std::vector<ParsedInstruction> instructions;
};

/// A constant, or without a value, a label.
struct Definition {
  Token name;
  std::optional<Expression> value;
};

struct Values {
  int bytes_each = 4;
  std::vector<Expression> values;
};

struct Gap {
  enum class Until : uint8_t { Bytes, Multiple, Address };

  Until until = Until::Bytes;
  Expression amount;
  bool holds_zeros = false;  ///< as values, and not just as room
};

struct Entry {
  std::string name;
};

struct Step {
  std::string name;
  StepKind kind = StepKind::Compute;
  std::optional<std::string> op;
  std::optional<Expression> flops;
};

/// Puts part of a host tensor on the tile.
struct Mapping {
  enum class Role : uint8_t { Input, Output, Variable };

  Role role = Role::Input;
  std::string name;
  DType dtype = DType::F32;
  std::vector<Expression> shape;
  Expression address;
  std::optional<Expression> first, count, slices, transfer;
  std::optional<std::string> entry;
};

/// Words that this tile sends to another chip.
struct Link {
  Expression address, words, to_tile, to_address;
  std::optional<Expression> transfer;
};

/// The variables that the workers launched from here on may write.
struct Owns {
  std::vector<Expression> addresses;
};

/// The code around it computes values that it does not use, on purpose.
struct ReadsAhead {};

struct Statement {
  Location at;
  Section section = Section::Text;
  std::variant<Code, Definition, Values, Gap, Entry, Step, Mapping, Link, Owns, ReadsAhead> content;
};

/// Both ends are included.
struct TileRange {
  int first = 0;
  int last = 0;
};

/// The statements that follow a `.tiles`.
struct TileGroup {
  std::vector<TileRange> ranges;  ///< in order, with no overlap
  int tile_count = 0;
  std::deque<Statement> statements;
};

using TileGroups = std::deque<TileGroup>;

class Expander;

/// The first group holds what comes before any `.tiles`. `predefined` is the same on every tile.
/// If it is relocatable, the source is a codelet, and may hold only code.
TileGroups parse_source(Expander& source, const Scope& predefined, int tile_count);

/// Reads an instruction or a bundle, and picks the rows of the table.
Code parse_code(TokenStream& tokens);

/// `name` is in lower case.
bool is_mnemonic(std::string_view name);

Values parse_integers(TokenStream& tokens, int bytes_each);
double parse_float(TokenStream& tokens);
DType parse_dtype(TokenStream& tokens, std::string_view expected);
StepKind parse_step_kind(TokenStream& tokens, std::string_view expected);

}  // namespace ipusim::assembly
