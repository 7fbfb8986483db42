#include "isa/assembly/expression.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "support/text.h"

namespace ipusim::assembly {
namespace {

using Role = Expression::Role;

/// Of brackets, and of constants that name constants. It keeps the host's stack safe.
constexpr int kMostNesting = 200;

struct Operator {
  std::string_view text;
  int precedence;
};

constexpr std::array<Operator, 16> kBinaryOperators{{{"|", 1},
                                                     {"^", 2},
                                                     {"&", 3},
                                                     {"==", 4},
                                                     {"!=", 4},
                                                     {"<", 5},
                                                     {">", 5},
                                                     {"<=", 5},
                                                     {">=", 5},
                                                     {"<<", 6},
                                                     {">>", 6},
                                                     {"+", 7},
                                                     {"-", 7},
                                                     {"*", 8},
                                                     {"/", 8},
                                                     {"%", 8}}};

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
    if (tokens_.accept("-") || tokens_.accept("~") || tokens_.accept("+")) {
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

int64_t known_address(std::optional<int64_t> address, const Token& token) {
  if (!address) {
    fail_at(token.at, "the address of '{}' is needed here, before it is known", token.text);
  }
  return *address;
}

}  // namespace

Expression parse_expression(TokenStream& tokens) { return ExpressionParser(tokens).parse(); }

Expression constant_expression(int64_t value, const Location& at) {
  return {at, {{.role = Role::Number, .number = value}}};
}

void Scope::declare(const Token& name, const Expression* definition) {
  const auto [symbol, is_new] = symbols_.try_emplace(name.text, Symbol{name.at, definition});
  if (!is_new) {
    fail_at(name.at, "'{}' is already defined, on line {}", name.text, symbol->second.at.line);
  }
}

int64_t Scope::evaluate(const Expression& expression, std::optional<int64_t> here) {
  std::vector<int64_t> stack;
  stack.reserve(expression.terms.size());
  for (const auto& [role, token, number] : expression.terms) {
    switch (role) {
      case Role::Number:
        stack.push_back(number);
        break;
      case Role::Symbol:
        stack.push_back(value_of(token));
        break;
      case Role::Here:
        stack.push_back(known_address(here, token));
        break;
      case Role::Unary:
        stack.back() = token.text == "~" ? ~stack.back() : apply_or_fail(token, 0, stack.back());
        break;
      case Role::Binary: {
        const int64_t right = stack.back();
        stack.pop_back();
        stack.back() = apply_or_fail(token, stack.back(), right);
      }
    }
  }
  return stack.back();
}

int64_t Scope::value_of(const Token& name) {
  const auto found = symbols_.find(name.text);
  if (found == symbols_.end()) {
    if (predefined_.contains(name.text)) return predefined_.at(name.text);
    fail_at(name.at, "'{}' is not defined", name.text);
  }
  Symbol& symbol = found->second;
  if (symbol.definition == nullptr) return known_address(symbol.address, name);
  if (!symbol.value) {
    if (++depth_ > kMostNesting) {
      fail_at(symbol.at, "'{}' is defined by itself, or through too many constants", name.text);
    }
    symbol.value = evaluate(*symbol.definition, symbol.address);
    --depth_;
  }
  return *symbol.value;
}

}  // namespace ipusim::assembly
