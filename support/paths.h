// Where a path leads.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

namespace ipusim {

/// The absolute path that writing to `path` reaches, through links, even those to files that do not
/// exist yet. Throws Error if there is none.
std::filesystem::path destination_of(const std::string& path);

/// The open file of this process that `path` stands for, as /dev/stdout and /dev/fd/3 do.
std::optional<int> descriptor_named(const std::string& path);

/// A device, a pipe or an open descriptor. It is written in place, and never replaced.
bool is_stream(const std::string& path);

/// Throws Error if two of `outputs` are one file, or if one would have to be another's folder.
void check_apart(std::span<const std::string> outputs);

/// While it lives, no file may be both read and written, in either order: the second use is an
/// Error. Only one may live at a time.
class OverwriteGuard {
 public:
  OverwriteGuard();
  ~OverwriteGuard();
  OverwriteGuard(const OverwriteGuard&) = delete;
  OverwriteGuard& operator=(const OverwriteGuard&) = delete;

  /// The functions of files.h call these, and so must whatever opens a file by itself.
  static void note_input(const std::string& path);
  static void note_output(const std::string& path);
};

}  // namespace ipusim
