#include "isa/assembly/lexer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "support/text.h"

namespace ipusim::assembly {
namespace {

constexpr std::array<std::string_view, 10> kPairs{
    "<<", ">>", "==", "!=", "<=", ">=", "+=", "..", "&&", "||"};
constexpr std::string_view kSingles = "+-*/%&|^~!()[]{},:;=<>.@";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_word(char c) { return is_letter(c) || is_digit(c); }
bool continues_character(char c) { return (c & 0xC0) == 0x80; }

/// Of the first character, or 0 if it is a control, is not UTF-8, or would be changed by reading.
size_t plain_character_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0xff >> length);
  for (const char c : text.substr(1, length - 1)) {
    if (!continues_character(c)) return 0;
    code = code << 6 | (c & 0x3f);
  }
  constexpr std::array<uint32_t, 3> kLeast{0xa1, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < kLeast[length - 2] || code > 0x10ffff || is_surrogate || code == 0xfeff ? 0
                                                                                        : length;
}

class Lexer {
 public:
  Lexer(std::string_view source, const Location& start) : rest_(source), at_(start) {}

  Token next() {
    skip_blanks();
    const char c = look(0);
    if (rest_.empty()) return cut(TokenKind::EndOfFile, 0);
    if (c == '\n') return cut(TokenKind::EndOfLine, 1);
    if (c == '"') return cut(TokenKind::String, string_length());
    if (c == '$') return cut(TokenKind::Register, register_length());
    if (is_digit(c) || (c == '.' && is_digit(look(1)))) {
      return cut(TokenKind::Number, number_length());
    }
    if (starts_name(0)) return cut(TokenKind::Name, word_end(0));
    if (c == '.' && starts_name(1)) return cut(TokenKind::Name, word_end(1));
    if (std::ranges::count(kPairs, rest_.substr(0, 2)) > 0) return cut(TokenKind::Punctuation, 2);
    if (kSingles.find(c) != std::string_view::npos) return cut(TokenKind::Punctuation, 1);
    if (rest_.starts_with("\\@")) {
      fail_at(at_, "leave out \\@: a macro's labels are local to each use already");
    }
    if (static_cast<uint8_t>(c) < ' ') fail_at(at_, "unexpected control character {:#04x}", int{c});
    size_t length = 1;
    while (length < 4 && continues_character(look(length))) ++length;
    fail_at(at_, "unexpected character '{}'", printable(rest_.substr(0, length)));
  }

 private:
  char look(size_t ahead) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }

  Token cut(TokenKind kind, size_t length) {
    const Token token{kind, rest_.substr(0, length), at_};
    for (const char c : token.text) {
      if (c == '\n') {
        ++at_.line;
        at_.column = 1;
      } else if (!continues_character(c)) {
        ++at_.column;
      }
    }
    rest_.remove_prefix(token.text.size());
    return token;
  }

  size_t blank_length() const {
    if (look(0) == ' ' || look(0) == '\t' || look(0) == '\f') return 1;
    if (look(0) == '#' || rest_.starts_with("//")) return std::min(rest_.find('\n'), rest_.size());
    if (!rest_.starts_with("/*")) return 0;
    const size_t end = rest_.find("*/", 2);
    if (end == std::string_view::npos) fail_at(at_, "this comment has no closing */");
    return end + 2;
  }

  void skip_blanks() {
    while (const size_t length = blank_length()) cut(TokenKind::Punctuation, length);
  }

  /// A macro's `\name` is part of the word that it touches.
  bool starts_name(size_t at) const {
    return is_letter(look(at)) || (look(at) == '\\' && is_letter(look(at + 1)));
  }

  size_t word_end(size_t from) const {
    while (true) {
      if (is_digit(look(from)) || starts_name(from)) {
        ++from;
      } else if (look(from) == '\\' && rest_.substr(from).starts_with(kWordBreak)) {
        from += kWordBreak.size();
      } else {
        return from;
      }
    }
  }

  size_t register_length() const {
    const size_t end = word_end(1);
    return look(end) == ':' ? word_end(end + 1) : end;
  }

  size_t number_length() const {
    size_t end = word_end(0);
    if (look(1) == 'x' || look(1) == 'X') return end;
    if (look(end) == '.' && look(end + 1) != '.') end = word_end(end + 1);
    const bool exponent = look(end - 1) == 'e' || look(end - 1) == 'E';
    return exponent && (look(end) == '-' || look(end) == '+') ? word_end(end + 1) : end;
  }

  size_t string_length() const {
    for (size_t end = 1; end < rest_.size() && look(end) != '\n'; ++end) {
      if (look(end) == '"') return end + 1;
      if (look(end) == '\\') ++end;
    }
    fail_at(at_, "this string has no closing quote");
  }

  std::string_view rest_;
  Location at_;
};

}  // namespace

std::string located(const Location& at, std::string_view message) {
  constexpr int kMostShown = 6;
  const auto place = [](const Location& where) {
    return fmt::format("{}:{}:{}", printable(where.file), where.line, where.column);
  };
  std::string text = fmt::format("{}: {}", place(at), message);
  int depth = 0;
  for (const Expansion* from = at.within; from != nullptr; from = from->at.within) {
    if (++depth >= kMostShown && from->at.within != nullptr) {
      if (depth == kMostShown) text += "\n  ...";
    } else if (from->kind == Expansion::Kind::Include) {
      text += fmt::format("\n  included at {}", place(from->at));
    } else if (from->kind == Expansion::Kind::Macro) {
      text += fmt::format("\n  in macro '{}', used at {}", from->name, place(from->at));
    } else {
      text += fmt::format("\n  in pass {} of the .rept at {}", from->name, place(from->at));
    }
  }
  return text;
}

std::string describe_line(const Location& place, const Location& from) {
  if (place.file == from.file) return fmt::format("line {}", place.line);
  return fmt::format("line {} of {}", place.line, printable(place.file));
}

TokenStream::TokenStream(std::string_view source, const Location& start)
    : read_([lexer = Lexer(source, start)]() mutable { return lexer.next(); }) {}

TokenStream::TokenStream(const std::vector<Token>& tokens, const Location& end)
    : read_([end] { return Token{.at = end}; }), tokens_(tokens.begin(), tokens.end()) {}

const Token& TokenStream::peek(size_t ahead) const {
  while (tokens_.size() <= next_ + ahead) tokens_.push_back(read_());
  return tokens_[next_ + ahead];
}

const Token& TokenStream::take() {
  const Token& token = peek();
  ++next_;
  return token;
}

void TokenStream::skip_separators() {
  while (peek().kind != TokenKind::EndOfFile && at_end_of_statement()) take();
}

bool TokenStream::next_statement() {
  while (true) {
    for (; next_ > 0; --next_) tokens_.pop_front();
    if (peek().kind == TokenKind::EndOfFile) return false;
    if (!at_end_of_statement()) return true;
    take();
  }
}

bool TokenStream::at_punctuation(std::string_view text, size_t ahead) const {
  return peek(ahead).kind == TokenKind::Punctuation && peek(ahead).text == text;
}

bool TokenStream::at_end_of_statement(size_t ahead) const {
  const TokenKind kind = peek(ahead).kind;
  return kind == TokenKind::EndOfLine || kind == TokenKind::EndOfFile || at_punctuation(";", ahead);
}

bool TokenStream::accept(std::string_view punctuation) {
  if (!at_punctuation(punctuation)) return false;
  take();
  return true;
}

void TokenStream::expect(std::string_view punctuation) {
  if (!accept(punctuation)) fail_expecting(fmt::format("'{}'", punctuation));
}

void TokenStream::expect_end_of_statement() const {
  if (!at_end_of_statement()) fail_expecting("the end of the line");
}

bool TokenStream::at_word(std::string_view word) const {
  return peek().text.size() == word.size() && to_lower(peek().text) == word;
}

bool TokenStream::accept_word(std::string_view word) {
  if (!at_word(word)) return false;
  take();
  return true;
}

bool TokenStream::accept_key(std::string_view key) {
  return at_punctuation("=", 1) && accept_word(key) && accept("=");
}

std::string TokenStream::take_name(std::string_view what) {
  if (peek().kind == TokenKind::Name) return std::string(take().text);
  if (peek().kind != TokenKind::String) fail_expecting(what);
  const Token& string = take();
  const std::string_view text = string.text;
  std::string name;
  for (size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i] != '\\') {
      name += text[i];
    } else if (const char escape = text[++i]; escape == '"' || escape == '\\' || escape == 'n') {
      name += escape == 'n' ? '\n' : escape;
    } else {
      const std::string_view digits = text.substr(i + 1, 2);
      uint8_t byte = 0;
      const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr;
      if (escape != 'x' || end - digits.data() != 2) {
        fail_at(string.at,
                R"(a string's escapes are \", \\, \n and \x with two hex digits; paths use /)");
      }
      name += static_cast<char>(byte);
      i += 2;
    }
  }
  return name;
}

void TokenStream::fail_expecting(std::string_view what) const {
  const Token& found = peek();
  if (found.kind == TokenKind::EndOfLine || found.kind == TokenKind::EndOfFile) {
    fail_at(found.at, "expected {} before the end of the line", what);
  }
  fail_at(found.at, "expected {}, not '{}'", what, printable(found.text));
}

bool is_plain_name(std::string_view text) {
  return !text.empty() && is_letter(text[0]) && std::ranges::all_of(text, is_word);
}

std::string string_literal(std::string_view text) {
  std::string string = "\"";
  while (!text.empty()) {
    const char c = text[0];
    const size_t length = plain_character_length(text);
    if (c == '"' || c == '\\' || c == '\n') {
      string += {'\\', c == '\n' ? 'n' : c};
    } else if (length == 0) {
      string += fmt::format("\\x{:02x}", static_cast<uint8_t>(c));
    } else {
      string += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return string + '"';
}

}  // namespace ipusim::assembly
