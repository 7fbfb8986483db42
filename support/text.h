// Small jobs on text. Case applies to ASCII only, whatever the locale.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace ipusim {

std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);

/// By its byte order mark.
bool is_utf16(std::string_view file);

/// A text file as editors save it, as UTF-8 with LF line ends. It may have a byte order mark,
/// UTF-16, CRLF or CR line ends, and no-break spaces.
std::string normalize_text(std::string_view file);

/// "1,234,567"
std::string with_commas(int64_t number);

/// "1 tile", "1,472 tiles"
std::string counted(int64_t count, std::string_view noun);

/// "'a', 'b', 'c'", cut short if there are many, or "none".
std::string quoted_list(std::span<const std::string> names);

/// Control characters become '?', so that a user's name cannot steer a terminal or break a line.
std::string printable(std::string_view text);

}  // namespace ipusim
