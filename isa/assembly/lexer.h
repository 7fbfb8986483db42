#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/error.h"

namespace ipusim::assembly {

struct Expansion;

struct Location {
  std::string_view file;
  int line = 1;
  int column = 1;
  const Expansion* within = nullptr;
};

/// The use of a macro, a pass of a `.rept`, or an `.include`.
struct Expansion {
  enum class Kind : uint8_t { Macro, Repetition, Include };

  Kind kind = Kind::Macro;
  Location at;
  std::string_view name;                   ///< of the macro, or the number of the pass
  const Expansion* outer_scope = nullptr;  ///< has the symbols that this one does not define
};

/// "file:line:column: message", and a line for each expansion that led there.
std::string located(const Location& at, std::string_view message);

/// "line 3", or "line 3 of lib.s" if `place` is in another file than `from`.
std::string describe_line(const Location& place, const Location& from);

template <typename... Args>
[[noreturn]] void fail_at(const Location& at, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(located(at, fmt::format(format, std::forward<Args>(args)...)));
}

/// Runs `work`, and puts `at` before any Error.
template <typename Work>
auto attributed_to(const Location& at, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    fail_at(at, "{}", error.what());
  }
}

/// Ends a parameter's name inside a word.
inline constexpr std::string_view kWordBreak = "\\()";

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
  const Expansion* scope = nullptr;  ///< that a symbol of this name is local to

  bool has_parameter() const {
    return kind != TokenKind::String && text.find('\\') != std::string_view::npos;
  }
};

/// Tokens, read as they are needed, and a place among them. Their text must outlive them.
class TokenStream {
 public:
  TokenStream(std::string_view source, const Location& start);
  TokenStream(const std::vector<Token>& tokens, const Location& end);

  const Token& peek(size_t ahead = 0) const;
  const Token& take();

  /// Skips empty statements, and is false at the end of the file. References to the tokens that
  /// have been taken end here.
  bool next_statement();
  void skip_separators();

  bool at_punctuation(std::string_view text, size_t ahead = 0) const;
  bool at_end_of_statement(size_t ahead = 0) const;
  bool accept(std::string_view punctuation);
  void expect(std::string_view punctuation);
  void expect_end_of_statement() const;

  /// `word` is a name or a directive in lower case, and matches either case.
  bool at_word(std::string_view word) const;
  bool accept_word(std::string_view word);

  /// Takes "key =" if it comes next.
  bool accept_key(std::string_view key);

  /// A bare name, or a string without its quotes and escapes.
  std::string take_name(std::string_view what);

  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  std::function<Token()> read_;
  mutable std::deque<Token> tokens_;
  size_t next_ = 0;
};

/// Letters, digits and underscores, with no digit first.
bool is_plain_name(std::string_view text);

/// A string that `take_name` reads back as `text`, whatever bytes it holds.
std::string string_literal(std::string_view text);

}  // namespace ipusim::assembly
