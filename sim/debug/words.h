#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ipusim::debug {

/// Decimal, or hexadecimal after "0x".
std::optional<int64_t> parse_integer(std::string_view text);

/// One command, taken word by word. Double quotes keep spaces in a word, and '#' starts a comment.
class Words {
 public:
  explicit Words(std::string_view line);

  bool empty() const { return next_ == words_.size(); }
  const std::string& peek() const { return words_[next_]; }

  /// `what` names it if it is missing or wrong.
  std::string take(std::string_view what);
  int64_t take_number(std::string_view what, int64_t least, int64_t most);
  std::optional<int64_t> take_optional_number(std::string_view what, int64_t least, int64_t most);

  /// Takes the next word if it is this one, unquoted, in either case.
  bool take_keyword(std::string_view keyword);

  void expect_end() const;

 private:
  std::vector<std::string> words_;
  std::vector<bool> is_quoted_;
  size_t next_ = 0;
};

}  // namespace ipusim::debug
