#include "sim/debug/words.h"

#include <algorithm>
#include <charconv>

#include "support/error.h"
#include "support/text.h"

namespace ipusim::debug {

std::optional<int64_t> parse_integer(std::string_view text) {
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  if (is_hex) text.remove_prefix(2);
  int64_t number = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number, is_hex ? 16 : 10);
  if (error != std::errc{} || end != last) return std::nullopt;
  return number;
}

Words::Words(std::string_view line) {
  constexpr std::string_view kSpaces = " \t\r\n";
  while (true) {
    line.remove_prefix(std::min(line.find_first_not_of(kSpaces), line.size()));
    if (line.empty() || line.front() == '#') return;
    const bool is_quoted = line.front() == '"';
    if (is_quoted) line.remove_prefix(1);
    const size_t end = line.find_first_of(is_quoted ? "\"" : kSpaces);
    if (is_quoted && end == std::string_view::npos) fail("a quote is never closed");
    words_.emplace_back(line.substr(0, end));
    is_quoted_.push_back(is_quoted);
    line.remove_prefix(words_.back().size() + (is_quoted ? 1 : 0));
  }
}

std::string Words::take(std::string_view what) {
  if (empty()) fail("{} is missing; 'help' lists the commands", what);
  return words_[next_++];
}

int64_t Words::take_number(std::string_view what, int64_t least, int64_t most) {
  const std::string word = take(what);
  const std::optional<int64_t> number = parse_integer(word);
  if (number && *number >= least && *number <= most) return *number;
  fail("{} must be a number from {} {}, not '{}'", what, least,
       most == INT64_MAX ? "up" : fmt::format("to {}", most), printable(word));
}

std::optional<int64_t> Words::take_optional_number(std::string_view what, int64_t least,
                                                   int64_t most) {
  if (empty() || !parse_integer(peek())) return std::nullopt;
  return take_number(what, least, most);
}

bool Words::take_keyword(std::string_view keyword) {
  if (empty() || is_quoted_[next_] || to_lower(peek()) != keyword) return false;
  ++next_;
  return true;
}

void Words::expect_end() const {
  if (!empty()) fail("'{}' was not expected; 'help' lists the commands", printable(peek()));
}

}  // namespace ipusim::debug
