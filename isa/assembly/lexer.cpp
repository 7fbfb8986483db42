#include "isa/assembly/lexer.h"

#include <algorithm>
#include <array>

#include "support/text.h"

namespace ipusim::assembly {
namespace {

constexpr std::array<std::string_view, 8> kPairs{"<<", ">>", "==", "!=", "<=", ">=", "+=", ".."};
constexpr std::string_view kSingles = "+-*/%&|^~()[]{},:;=<>.";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_word(char c) { return is_letter(c) || is_digit(c); }
bool continues_character(char c) { return (c & 0xC0) == 0x80; }

class Lexer {
 public:
  Lexer(std::string_view source, std::string_view file) : rest_(source), at_{file} {}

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
    if (is_letter(c) || (c == '.' && is_letter(look(1)))) return cut(TokenKind::Name, word_end(1));
    if (std::ranges::count(kPairs, rest_.substr(0, 2)) > 0) return cut(TokenKind::Punctuation, 2);
    if (kSingles.find(c) != std::string_view::npos) return cut(TokenKind::Punctuation, 1);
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

  size_t word_end(size_t from) const {
    while (is_word(look(from))) ++from;
    return from;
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

TokenStream::TokenStream(std::string_view source, std::string_view file) {
  Lexer lexer(source, file);
  do {
    tokens_.push_back(lexer.next());
  } while (tokens_.back().kind != TokenKind::EndOfFile);
}

const Token& TokenStream::peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& TokenStream::take() {
  const Token& token = peek();
  ++next_;
  return token;
}

bool TokenStream::at_punctuation(std::string_view text, size_t ahead) const {
  return peek(ahead).kind == TokenKind::Punctuation && peek(ahead).text == text;
}

bool TokenStream::at_end_of_statement() const {
  return peek().kind == TokenKind::EndOfLine || peek().kind == TokenKind::EndOfFile ||
         at_punctuation(";");
}

bool TokenStream::accept(std::string_view punctuation) {
  if (!at_punctuation(punctuation)) return false;
  take();
  return true;
}

void TokenStream::expect(std::string_view punctuation) {
  if (!accept(punctuation)) fail_expecting(fmt::format("'{}'", punctuation));
}

std::string TokenStream::take_name(std::string_view what) {
  if (peek().kind == TokenKind::Name) return std::string(take().text);
  if (peek().kind != TokenKind::String) fail_expecting(what);
  const std::string_view quoted = take().text;
  std::string name;
  for (size_t i = 1; i + 1 < quoted.size(); ++i)
    name += quoted[i] == '\\' ? quoted[++i] : quoted[i];
  return name;
}

void TokenStream::fail_expecting(std::string_view what) const {
  const Token& found = peek();
  if (found.kind == TokenKind::EndOfLine || found.kind == TokenKind::EndOfFile) {
    fail_at(found.at, "expected {} before the end of the line", what);
  }
  fail_at(found.at, "expected {}, not '{}'", what, printable(found.text));
}

}  // namespace ipusim::assembly
