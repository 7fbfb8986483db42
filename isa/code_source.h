// Where code came from, for people. Offsets are in bytes from the start of the code.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ipusim {

/// Holds from `offset` up to the next one.
struct SourceLine {
  uint32_t offset = 0;
  uint32_t file = 0;  ///< in CodeSource::files
  uint32_t line = 0;

  bool operator==(const SourceLine&) const = default;
};

struct CodeLabel {
  std::string name;
  uint32_t offset = 0;

  bool operator==(const CodeLabel&) const = default;
};

struct CodeSource {
  /// Offsets must not fall. Only the last part of `path` is kept.
  void add_line(uint32_t offset, std::string_view path, uint32_t line);

  /// As "add.s:12"; empty if it is not known.
  std::string describe(uint32_t offset) const;

  std::vector<std::string> files;
  std::vector<SourceLine> lines;
  std::vector<CodeLabel> labels;
  /// It reads ahead and computes on padding on purpose, as the compiler's codelets do.
  bool reads_ahead = false;

  bool operator==(const CodeSource&) const = default;
};

}  // namespace ipusim
