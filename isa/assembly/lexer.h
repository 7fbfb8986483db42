#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/error.h"

namespace ipusim::assembly {

struct Location {
  std::string_view file;
  int line = 1;
  int column = 1;
};

template <typename... Args>
[[noreturn]] void fail_at(const Location& at, fmt::format_string<Args...> format, Args&&... args) {
  fail("{}:{}:{}: {}", at.file, at.line, at.column,
       fmt::format(format, std::forward<Args>(args)...));
}

enum class TokenKind : uint8_t {
  Name,      ///< add, loop, .word
  Register,  ///< $m0, $a0:1
  Number,
  String,  ///< with its quotes
  Punctuation,
  EndOfLine,
  EndOfFile,
};

struct Token {
  TokenKind kind = TokenKind::EndOfFile;
  std::string_view text;
  Location at;
};

/// A source's tokens, and a place among them. `source` and `file` must outlive the tokens.
class TokenStream {
 public:
  TokenStream(std::string_view source, std::string_view file);

  const Token& peek(size_t ahead = 0) const;
  const Token& take();

  bool at_punctuation(std::string_view text, size_t ahead = 0) const;
  bool at_end_of_statement() const;
  bool accept(std::string_view punctuation);
  void expect(std::string_view punctuation);

  /// A bare name, or a string without its quotes and escapes.
  std::string take_name(std::string_view what);

  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  std::vector<Token> tokens_;
  size_t next_ = 0;
};

}  // namespace ipusim::assembly
