#include "support/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace ipusim {
namespace {

template <typename Map>
std::string map_characters(std::string_view text, Map map) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(map(static_cast<unsigned char>(c)));
  return result;
}

}  // namespace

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
