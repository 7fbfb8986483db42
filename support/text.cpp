#include "support/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

namespace ipusim {
namespace {

template <typename Map>
std::string map_characters(std::string_view text, Map map) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(map(static_cast<unsigned char>(c)));
  return result;
}

void append_utf8(std::string& text, uint32_t code) {
  const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const uint32_t lead = trailing == 0 ? 0 : 0xFF80U >> trailing;
  text += static_cast<char>(lead | code >> 6 * trailing);
  for (int i = trailing; i-- > 0;) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

std::string from_utf16(std::string_view file, bool big_endian) {
  const auto unit = [&](size_t at) -> uint32_t {
    if (at + 1 >= file.size()) return 0;
    return static_cast<uint8_t>(file[at + (big_endian ? 0 : 1)]) << 8 |
           static_cast<uint8_t>(file[at + (big_endian ? 1 : 0)]);
  };
  std::string text;
  for (size_t at = 0; at < file.size(); at += 2) {
    uint32_t code = unit(at);
    if ((code & 0xFC00) == 0xD800 && (unit(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_utf8(text, code);
  }
  return text;
}

}  // namespace

bool is_utf16(std::string_view file) {
  return file.starts_with("\xFF\xFE") || file.starts_with("\xFE\xFF");
}

std::string normalize_text(std::string_view file) {
  if (is_utf16(file)) return normalize_text(from_utf16(file, file.starts_with('\xFE')));
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kReplacements{
      {{"\r\n", "\n"}, {"\r", "\n"}, {"\xC2\xA0", " "}, {"\xEF\xBB\xBF", ""}}};
  std::string text;
  while (!file.empty()) {
    const auto found = std::ranges::find_if(kReplacements, [&](const auto& replacement) {
      return file.starts_with(replacement.first);
    });
    text += found == kReplacements.end() ? file.substr(0, 1) : found->second;
    file.remove_prefix(found == kReplacements.end() ? 1 : found->first.size());
  }
  return text;
}

std::string to_lower(std::string_view text) {
  return map_characters(text, [](int c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
}

std::string to_upper(std::string_view text) {
  return map_characters(text, [](int c) { return c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c; });
}

std::string printable(std::string_view text) {
  return map_characters(text, [](int c) { return c < ' ' || c == 0x7f ? '?' : c; });
}

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  const int first_digit = number < 0 ? 1 : 0;
  for (int at = static_cast<int>(text.size()) - 3; at > first_digit; at -= 3)
    text.insert(at, 1, ',');
  return text;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string quoted_list(std::span<const std::string> names) {
  constexpr size_t kMostShown = 12;
  if (names.empty()) return "none";
  std::string text;
  for (const std::string& name : names.first(std::min(names.size(), kMostShown))) {
    text += fmt::format("{}'{}'", text.empty() ? "" : ", ", printable(name));
  }
  if (names.size() > kMostShown) text += fmt::format(" and {} more", names.size() - kMostShown);
  return text;
}

}  // namespace ipusim
