#include "isa/assembly/expression.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "isa/assembly/limits.h"
#include "support/text.h"

namespace ipusim::assembly {
namespace {

using Role = Expression::Role;

struct Operator {
  std::string_view text;
  int precedence;
};

constexpr std::array<Operator, 18> kBinaryOperators{{{"||", 1},
                                                     {"&&", 2},
                                                     {"|", 3},
                                                     {"^", 4},
                                                     {"&", 5},
                                                     {"==", 6},
                                                     {"!=", 6},
                                                     {"<", 7},
                                                     {">", 7},
                                                     {"<=", 7},
                                                     {">=", 7},
                                                     {"<<", 8},
                                                     {">>", 8},
                                                     {"+", 9},
                                                     {"-", 9},
                                                     {"*", 10},
                                                     {"/", 10},
                                                     {"%", 10}}};

int64_t parse_integer(const Token& token) {
  const std::string text = to_lower(token.text);
  const int base = text.starts_with("0x") ? 16 : text.starts_with("0b") ? 2 : 10;
  const char* const end = text.data() + text.size();
  int64_t value = 0;
  const auto result = std::from_chars(text.data() + (base == 10 ? 0 : 2), end, value, base);
  if (result.ec != std::errc{} || result.ptr != end) {
    fail_at(token.at, "'{}' is not an integer of up to 63 bits", token.text);
  }
  return value;
}

class ExpressionParser {
 public:
  explicit ExpressionParser(TokenStream& tokens) : tokens_(tokens), result_{tokens.peek().at} {}

  Expression parse() && {
    parse_binary(1, 0);
    return std::move(result_);
  }

 private:
  int precedence_of_next() const {
    if (tokens_.peek().kind != TokenKind::Punctuation) return 0;
    const auto found = std::ranges::find(kBinaryOperators, tokens_.peek().text, &Operator::text);
    return found == kBinaryOperators.end() ? 0 : found->precedence;
  }

  void parse_binary(int least_precedence, int depth) {
    parse_unary(depth);
    while (precedence_of_next() >= least_precedence) {
      const int precedence = precedence_of_next();
      const Token& token = tokens_.take();
      parse_binary(precedence + 1, depth);
      result_.terms.push_back({Role::Binary, token});
    }
  }

  void parse_unary(int depth) {
    const Token& token = tokens_.peek();
    if (depth > kMostNesting) fail_at(token.at, "this expression is nested too deeply");
    if (tokens_.accept("-") || tokens_.accept("~") || tokens_.accept("!") || tokens_.accept("+")) {
      parse_unary(depth + 1);
      if (token.text != "+") result_.terms.push_back({Role::Unary, token});
    } else if (tokens_.accept("(")) {
      parse_binary(1, depth + 1);
      tokens_.expect(")");
    } else if (tokens_.accept(".")) {
      result_.terms.push_back({Role::Here, token});
    } else if (token.kind == TokenKind::Number) {
      result_.terms.push_back({Role::Number, token, parse_integer(tokens_.take())});
    } else if (token.kind == TokenKind::Name) {
      result_.terms.push_back({Role::Symbol, tokens_.take()});
    } else {
      tokens_.fail_expecting("a number or a name");
    }
  }

  TokenStream& tokens_;
  Expression result_;
};

/// Nothing if the result is undefined or needs more than 64 bits.
std::optional<int64_t> apply(std::string_view op, int64_t a, int64_t b) {
  int64_t result = 0;
  const auto unless = [&](bool overflow) {
    return overflow ? std::nullopt : std::optional(result);
  };
  if (op == "+") return unless(__builtin_add_overflow(a, b, &result));
  if (op == "-") return unless(__builtin_sub_overflow(a, b, &result));
  if (op == "*") return unless(__builtin_mul_overflow(a, b, &result));
  if (op == "/" || op == "%") {
    if (b == 0 || (a == INT64_MIN && b == -1)) return std::nullopt;
    return op == "/" ? a / b : a % b;
  }
  if (op == "<<" || op == ">>") {
    if (b < 0 || b > 62) return std::nullopt;
    return op == ">>" ? a >> b : unless(__builtin_mul_overflow(a, int64_t{1} << b, &result));
  }
  if (op == "&&") return a != 0 && b != 0;
  if (op == "||") return a != 0 || b != 0;
  if (op == "!") return b == 0;
  if (op == "~") return ~b;
  if (op == "&") return a & b;
  if (op == "|") return a | b;
  if (op == "^") return a ^ b;
  if (op == "==") return a == b;
  if (op == "!=") return a != b;
  if (op == "<") return a < b;
  if (op == ">") return a > b;
  return op == "<=" ? a <= b : a >= b;
}

int64_t apply_or_fail(const Token& op, int64_t a, int64_t b) {
  const std::optional<int64_t> result = apply(op.text, a, b);
  if (!result) fail_at(op.at, "{} {} {} has no 64-bit value", a, op.text, b);
  return *result;
}

[[noreturn]] void refuse_absolute_address(const Location& at) {
  fail_at(at,
          "this needs the address of code that may be loaded anywhere; use a branch, 'call', or "
          "the distance between two labels");
}

}  // namespace

Expression parse_expression(TokenStream& tokens) { return ExpressionParser(tokens).parse(); }

Expression constant_expression(int64_t value, const Location& at) {
  return {at, {{.role = Role::Number, .number = value}}};
}

void Scope::reserve(std::string_view name, int64_t value) {
  predefine(name, value);
  reserved_.insert(name);
}

void Scope::declare(const Token& name, const Expression* definition) {
  if (name.scope == nullptr && reserved_.contains(name.text)) {
    fail_at(name.at, "'{}' is already defined for this codelet; choose another name", name.text);
  }
  const auto [symbol, is_new] =
      symbols_.try_emplace({name.text, name.scope}, Symbol{name.at, definition});
  if (!is_new) {
    fail_at(name.at, "'{}' is already defined, on {}", name.text,
            describe_line(symbol->second.at, name.at));
  }
}

void Scope::forget(const Token& name) {
  symbols_.erase({name.text, name.scope});
  ++generation_;
}

Scope::Symbol* Scope::find(const Token& name) {
  for (const Expansion* scope = name.scope;; scope = scope->outer_scope) {
    if (const auto found = symbols_.find({name.text, scope}); found != symbols_.end()) {
      return &found->second;
    }
    if (scope == nullptr) return nullptr;
  }
}

bool Scope::defines(const Token& name) {
  return find(name) != nullptr || predefined_.contains(name.text);
}

Scope::Value Scope::work_out(const Expression& expression, std::optional<int64_t> here) {
  std::vector<Value> stack;
  stack.reserve(expression.terms.size());
  const auto pop = [&] {
    const Value top = stack.back();
    stack.pop_back();
    return top;
  };
  for (const auto& [role, token, number] : expression.terms) {
    if (role == Role::Number) {
      stack.push_back({number});
    } else if (role == Role::Symbol) {
      stack.push_back(value_of(token));
    } else if (role == Role::Here) {
      stack.push_back(address_value(here, token));
    } else {
      const Value right = pop();
      const Value left = role == Role::Binary ? pop() : Value{};
      const bool moves = left.bases != 0 || right.bases != 0;
      if (moves && token.text != "+" && token.text != "-") refuse_absolute_address(token.at);
      stack.push_back({apply_or_fail(token, left.number, right.number),
                       moves ? apply_or_fail(token, left.bases, right.bases) : 0});
    }
  }
  return stack.back();
}

int64_t Scope::evaluate(const Expression& expression, std::optional<int64_t> here) {
  const Value value = work_out(expression, here);
  if (value.bases != 0) refuse_absolute_address(expression.at);
  return value.number;
}

int64_t Scope::evaluate_in(const Expression& expression, std::optional<int64_t> here, int64_t least,
                           int64_t most, std::string_view what) {
  const int64_t result = evaluate(expression, here);
  if (result < least || result > most) {
    fail_at(expression.at, "{} is {}, but must be from {} to {}", what, result, least, most);
  }
  return result;
}

int64_t Scope::evaluate_destination(const Expression& expression, int64_t here) {
  const Value value = work_out(expression, here);
  if (is_relocatable_ && value.bases != 1) {
    fail_at(expression.at, "this code may be loaded anywhere, so branch to a label or to '. + 8'");
  }
  return value.number;
}

Scope::Value Scope::address_value(std::optional<int64_t> address, const Token& token) const {
  if (!address) {
    fail_at(token.at, "the address of '{}' is needed here, before it is known", token.text);
  }
  return {*address, is_relocatable_ ? 1 : 0};
}

void Scope::refuse_undefined(const Token& name) const {
  if (!why_no_tile_.empty() && (name.text == "TILE" || name.text == "IPU")) {
    fail_at(name.at, "{} has no value here: {}", name.text, why_no_tile_);
  }
  const bool is_local_elsewhere = std::ranges::any_of(
      symbols_, [&](const auto& symbol) { return symbol.first.first == name.text; });
  fail_at(name.at, "'{}' is not defined{}", name.text,
          is_local_elsewhere ? " here: it is local to the macro or .rept that defines it"
          : is_partial_      ? " before this line"
                             : "");
}

Scope::Value Scope::value_of(const Token& name) {
  Symbol* symbol = find(name);
  if (symbol == nullptr) {
    if (!predefined_.contains(name.text)) refuse_undefined(name);
    return {predefined_.at(name.text)};
  }
  if (symbol->definition == nullptr) return address_value(symbol->address, name);
  if (symbol->generation != generation_) {
    if (++depth_ > kMostNesting) {
      fail_at(symbol->at, "'{}' is defined by itself, or through too many constants", name.text);
    }
    symbol->value = work_out(*symbol->definition, symbol->address);
    symbol->generation = generation_;
    --depth_;
  }
  return symbol->value;
}

}  // namespace ipusim::assembly
