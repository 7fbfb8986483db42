// Integer expressions with C's operators, and the symbols that they name.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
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

  /// A constant with a `definition`, or else a label.
  void declare(const Token& name, const Expression* definition);

  /// Gives the address at which `name` is defined.
  void place(std::string_view name, int64_t address) { symbols_.at(name).address = address; }

  /// `here` is the value of ".".
  int64_t evaluate(const Expression& expression, std::optional<int64_t> here);

 private:
  struct Symbol {
    Location at;
    const Expression* definition = nullptr;
    std::optional<int64_t> address;
    std::optional<int64_t> value;
  };

  int64_t value_of(const Token& name);

  std::unordered_map<std::string_view, Symbol> symbols_;
  std::unordered_map<std::string_view, int64_t> predefined_;
  int depth_ = 0;
};

}  // namespace ipusim::assembly
