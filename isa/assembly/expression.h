// Integer expressions with C's operators, and the symbols that they name.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "isa/assembly/lexer.h"

namespace ipusim::assembly {

struct Expression {
  enum class Role : uint8_t { Number, Symbol, Here, Unary, Binary };

  struct Term {
    Role role = Role::Number;
    Token token;
    int64_t number = 0;
  };

  Location at;
  std::vector<Term> terms;  ///< in postfix order
};

Expression parse_expression(TokenStream& tokens);
Expression constant_expression(int64_t value, const Location& at);

/// The symbols of one tile. A constant is worked out when it is first needed, so it may name
/// symbols that are defined after it.
class Scope {
 public:
  /// A definition in the source hides it, so adding one breaks no program.
  void predefine(std::string_view name, int64_t value) { predefined_[name] = value; }

  /// Predefines a symbol that the source may not define.
  void reserve(std::string_view name, int64_t value);

  /// TILE and IPU have no value here, for this reason.
  void withhold_tile(std::string_view reason) { why_no_tile_ = reason; }

  /// It holds only what the source has defined so far, which errors should say.
  void make_partial() { is_partial_ = true; }

  /// The code may be loaded anywhere, so only distances between its addresses are numbers.
  void make_relocatable() { is_relocatable_ = true; }
  bool is_relocatable() const { return is_relocatable_; }

  /// A constant with a `definition`, or else a label.
  void declare(const Token& name, const Expression* definition);
  void forget(const Token& name);
  bool defines(const Token& name);

  /// Gives the address at which `name` is defined.
  void place(const Token& name, int64_t address) {
    symbols_.at({name.text, name.scope}).address = address;
  }

  /// `here` is the value of ".".
  int64_t evaluate(const Expression& expression, std::optional<int64_t> here);

  /// Refuses a result outside the range. `what` names it in the error.
  int64_t evaluate_in(const Expression& expression, std::optional<int64_t> here, int64_t least,
                      int64_t most, std::string_view what);

  /// Of a branch.
  int64_t evaluate_destination(const Expression& expression, int64_t here);

  /// Throws Error if a constant has no value.
  void check(const Token& name) { value_of(name); }

 private:
  struct Value {
    int64_t number = 0;
    int64_t bases = 0;  ///< how many times it holds the address of relocatable code
  };

  struct Symbol {
    Location at;
    const Expression* definition = nullptr;
    std::optional<int64_t> address;
    Value value;
    int64_t generation = -1;  ///< in which `value` was worked out
  };

  using Key = std::pair<std::string_view, const Expansion*>;

  struct KeyHash {
    size_t operator()(const Key& key) const {
      return std::hash<std::string_view>{}(key.first) ^ std::hash<const void*>{}(key.second);
    }
  };

  Symbol* find(const Token& name);
  Value work_out(const Expression& expression, std::optional<int64_t> here);
  Value value_of(const Token& name);
  Value address_value(std::optional<int64_t> address, const Token& token) const;
  [[noreturn]] void refuse_undefined(const Token& name) const;

  std::unordered_map<Key, Symbol, KeyHash> symbols_;
  std::unordered_map<std::string_view, int64_t> predefined_;
  std::unordered_set<std::string_view> reserved_;
  std::string_view why_no_tile_;
  bool is_partial_ = false;
  bool is_relocatable_ = false;
  int64_t generation_ = 0;  ///< forgetting a symbol begins a new one
  int depth_ = 0;
};

}  // namespace ipusim::assembly
