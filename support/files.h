#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ipusim {

/// Throws Error, with the path and the reason, if it cannot be read.
std::vector<std::byte> read_file(const std::string& path);
std::string read_text_file(const std::string& path);

/// Writes `parts` end to end, and makes missing folders. The file appears whole or not at all.
void write_file(const std::string& path, std::initializer_list<std::span<const std::byte>> parts);
void write_text_file(const std::string& path, std::string_view text);

/// Throw the Error that writing would, so that it comes before long work. They leave no trace.
void check_writable_file(const std::string& path);
void check_writable_folder(const std::string& path);

}  // namespace ipusim
