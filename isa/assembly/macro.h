// The body of a macro or of a `.rept`, and how arguments go into it.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "isa/assembly/lexer.h"

namespace ipusim::assembly {

using Tokens = std::vector<Token>;
using Arguments = std::map<std::string_view, Tokens>;

struct Macro {
  Token name;
  std::vector<std::string_view> parameters;
  Arguments defaults;
  Tokens body;
};

/// Reads from after `.macro` to after its `.endm`.
Macro parse_macro(TokenStream& tokens);

/// Reads the arguments of the use at `at`.
Arguments parse_arguments(const Macro& macro, const Location& at, TokenStream& tokens);

/// Reads to after the `close` that matches the directive `open`.
Tokens parse_body(TokenStream& tokens, const Token& open, std::string_view close);

/// A name with no dot or parameter in it.
const Token& take_plain_name(TokenStream& tokens, std::string_view what);

/// Makes all the tokens that are not in the main file, and owns the words that it joins.
class TokenMaker {
 public:
  /// Appends a token of a body, with `arguments` for its parameters. It keeps other parameters,
  /// which may count an inner `.rept`.
  void append(const Token& token, const Arguments& arguments, const Expansion& expansion,
              Tokens& result);

  /// Refuses to go beyond kMostExpandedTokens.
  void count(const Location& at, size_t tokens);

 private:
  void append_counted(const Token& token, const Location& at, Tokens& result);
  void append_joined(Token token, const Arguments& arguments, const Expansion& expansion,
                     Tokens& result);

  std::deque<std::string> words_;
  size_t made_ = 0;
};

}  // namespace ipusim::assembly
