// Straight-line code on as many registers as it likes.
#pragma once

#include <cstdint>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "codegen/codelets/builder.h"

namespace ipusim::elementwise {

/// A temporary, half of one, or an operand that needs no allocation.
struct Argument {
  enum class Part : uint8_t { Whole, Low, High };
  static constexpr int32_t kFixed = -1;

  // NOLINTBEGIN(google-explicit-constructor): arguments are written as in assembly
  Argument(Operand operand) : fixed(operand) {}
  Argument(int immediate) : fixed(immediate) {}
  // NOLINTEND(google-explicit-constructor)

  /// Word 0 or 1 of a pair.
  Argument half(int index) const;

  Operand fixed;
  int32_t temporary = kFixed;
  Part part = Part::Whole;
};

struct Temporary {
  OperandKind kind = OperandKind::Main;  ///< or AuxPair
  std::optional<int> field;              ///< it is this word of vertex state, in every lane
  std::optional<uint32_t> literal;       ///< or this word

  bool is_scalar() const { return field || literal; }
};

struct Statement {
  std::string mnemonic;
  std::vector<Argument> arguments;
  std::source_location origin;
  bool writes_first = true;
  bool loads_input = false;  ///< depends only on earlier loads, so it may move up to them
};

class LoopBody {
 public:
  /// `scratch` points at the worker's own memory. The first 8 bytes are for `move_to_aux`.
  explicit LoopBody(Operand scratch_pointer) : scratch(scratch_pointer) {}

  Argument temporary(OperandKind kind, std::optional<int> field = {});
  /// A pair that holds `word` twice.
  Argument literal(uint32_t word);

  /// An instruction whose result is a new main register.
  Argument word(std::string mnemonic, std::vector<Argument> sources,
                std::source_location caller = std::source_location::current());
  /// One whose result is a new aux pair.
  Argument pair(std::string mnemonic, std::vector<Argument> sources,
                std::source_location caller = std::source_location::current());
  /// One that writes, or updates, what is there already.
  void write(std::string mnemonic, Argument destination, std::vector<Argument> sources,
             std::source_location caller = std::source_location::current());

  Argument load(OperandKind kind, Operand pointer);
  void store(OperandKind kind, Argument value, Operand pointer);

  /// Copies a main register into half a pair, which only memory can do.
  void move_to_aux(Argument destination, Argument source);

  Operand scratch;
  bool uses_scratch = false;
  std::vector<Temporary> temporaries;
  std::vector<Statement> statements;
};

}  // namespace ipusim::elementwise
