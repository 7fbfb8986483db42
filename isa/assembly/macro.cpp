#include "isa/assembly/macro.h"

#include <algorithm>

#include "isa/assembly/expression.h"
#include "isa/assembly/limits.h"
#include "support/text.h"

namespace ipusim::assembly {
namespace {

/// Longer tokens count as several.
constexpr size_t kTokenBytes = 32;

bool is_one_of(const Token& token, std::string_view characters) {
  return token.kind == TokenKind::Punctuation && token.text.size() == 1 &&
         characters.find(token.text[0]) != std::string_view::npos;
}

/// Whether it is an expression that an operator beside it could split, such as `N + 1`.
bool needs_brackets(const Tokens& argument) {
  if (argument.size() < 3) return false;
  TokenStream tokens(argument, argument.back().at);
  try {
    const Expression expression = parse_expression(tokens);
    return tokens.at_end_of_statement() && expression.terms.back().role == Expression::Role::Binary;
  } catch (const Error&) {
    return false;  // a type, or an instruction with its operand
  }
}

/// Up to the next comma outside brackets.
Tokens parse_argument(TokenStream& tokens) {
  Tokens argument;
  int depth = 0;
  while (!tokens.at_end_of_statement() && (depth > 0 || !tokens.at_punctuation(","))) {
    const Token& token = argument.emplace_back(tokens.take());
    if (is_one_of(token, "([")) ++depth;
    if (is_one_of(token, ")]")) --depth;
  }
  if (argument.empty()) tokens.fail_expecting("an argument");
  if (needs_brackets(argument)) {
    argument.insert(argument.begin(), {TokenKind::Punctuation, "(", argument.front().at});
    argument.push_back({TokenKind::Punctuation, ")", argument.back().at});
  }
  return argument;
}

bool starts_statement(const Tokens& before) {
  return before.empty() || before.back().kind == TokenKind::EndOfLine ||
         is_one_of(before.back(), ";:{");
}

}  // namespace

const Token& take_plain_name(TokenStream& tokens, std::string_view what) {
  if (!is_plain_name(tokens.peek().text)) tokens.fail_expecting(what);
  return tokens.take();
}

Tokens parse_body(TokenStream& tokens, const Token& open, std::string_view close) {
  const std::string directive = to_lower(open.text);
  Tokens body;
  for (int depth = 0; depth > 0 || !tokens.accept_word(close); body.push_back(tokens.take())) {
    if (tokens.peek().kind == TokenKind::EndOfFile) {
      fail_at(open.at, "this {} has no {}", directive, close);
    }
    if (tokens.at_word(directive)) ++depth;
    if (tokens.at_word(close)) --depth;
  }
  tokens.expect_end_of_statement();
  return body;
}

Macro parse_macro(TokenStream& tokens) {
  Macro macro{take_plain_name(tokens, "the macro's name")};
  Arguments seen;
  for (tokens.accept(","); !tokens.at_end_of_statement(); tokens.accept(",")) {
    const Token& parameter = take_plain_name(tokens, "a parameter's name");
    if (!seen.try_emplace(parameter.text).second) {
      fail_at(parameter.at, "there is already a parameter '{}'", parameter.text);
    }
    macro.parameters.push_back(parameter.text);
    if (tokens.accept("=")) macro.defaults[parameter.text] = parse_argument(tokens);
  }
  macro.body = parse_body(tokens, {TokenKind::Name, ".macro", macro.name.at}, ".endm");
  return macro;
}

Arguments parse_arguments(const Macro& macro, const Location& at, TokenStream& tokens) {
  Arguments arguments;
  for (bool more = !tokens.at_end_of_statement(); more; more = tokens.accept(",")) {
    if (arguments.size() == macro.parameters.size()) {
      fail_at(tokens.peek().at, "macro '{}' takes only {}", macro.name.text,
              counted(std::ssize(macro.parameters), "argument"));
    }
    const std::string_view name = macro.parameters[arguments.size()];
    arguments[name] = parse_argument(tokens);
  }
  arguments.insert(macro.defaults.begin(), macro.defaults.end());
  for (const std::string_view name : macro.parameters) {
    if (!arguments.contains(name)) {
      fail_at(at, "macro '{}' needs an argument for '{}'; commas separate arguments",
              macro.name.text, name);
    }
  }
  return arguments;
}

void TokenMaker::count(const Location& at, size_t tokens) {
  made_ += tokens;
  if (made_ > kMostExpandedTokens) {
    fail_at(at, "macros, repetitions and includes make more than {} tokens; use a loop",
            with_commas(kMostExpandedTokens));
  }
}

void TokenMaker::append_counted(const Token& token, const Location& at, Tokens& result) {
  count(at, 1 + token.text.size() / kTokenBytes);
  result.push_back(token);
}

void TokenMaker::append(const Token& token, const Arguments& arguments, const Expansion& expansion,
                        Tokens& result) {
  if (!token.has_parameter()) return append_counted(token, expansion.at, result);
  const auto whole = token.text[0] == '\\' ? arguments.find(token.text.substr(1)) : arguments.end();
  if (whole == arguments.end()) return append_joined(token, arguments, expansion, result);

  // Errors in an argument point at the use. A statement, though, is where the body has it.
  const bool is_statement = starts_statement(result);
  const size_t first = result.size();
  for (const Token& part : whole->second) append_counted(part, expansion.at, result);
  if (is_statement) result[first].at = token.at;
}

void TokenMaker::append_joined(Token token, const Arguments& arguments, const Expansion& expansion,
                               Tokens& result) {
  std::string word;
  std::string_view rest = token.text;
  count(expansion.at, rest.size() / 2);
  for (size_t mark = 0; (mark = rest.find('\\')) != std::string_view::npos;) {
    word += rest.substr(0, mark);
    rest.remove_prefix(mark);
    if (rest.starts_with(kWordBreak)) {
      rest.remove_prefix(kWordBreak.size());
      continue;
    }
    const std::string_view name = rest.substr(1, rest.find_first_of("\\:.+-", 1) - 1);
    rest.remove_prefix(1 + name.size());
    const auto found = arguments.find(name);
    if (found == arguments.end()) {
      word.append("\\").append(name).append(rest.empty() ? "" : kWordBreak);
      continue;
    }
    const Token& part = found->second.front();
    if (found->second.size() > 1 || part.kind == TokenKind::String ||
        part.kind == TokenKind::Punctuation) {
      fail_at(token.at, "'{}' is part of a word here, so its argument must be one name or number",
              name);
    }
    count(expansion.at, part.text.size() / kTokenBytes);
    word += part.text;
    if (token.scope == &expansion) token.scope = part.scope;  // the user chose this name
  }
  TokenStream joined(words_.emplace_back(word.append(rest)), token.at);
  while (joined.peek().kind != TokenKind::EndOfFile) {
    Token part = joined.take();
    part.scope = token.scope;
    append_counted(part, expansion.at, result);
  }
}

}  // namespace ipusim::assembly
