#include "isa/code_source.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace ipusim {

void CodeSource::add_line(uint32_t offset, std::string_view path, uint32_t line) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const auto file = static_cast<uint32_t>(std::ranges::find(files, name) - files.begin());
  if (file == files.size()) files.emplace_back(name);
  if (lines.empty() || lines.back().file != file || lines.back().line != line) {
    lines.push_back({offset, file, line});
  }
}

std::string CodeSource::describe(uint32_t offset) const {
  auto found = std::ranges::upper_bound(lines, offset, {}, &SourceLine::offset);
  if (found == lines.begin()) return "";
  --found;
  return fmt::format("{}:{}", printable(files[found->file]), found->line);
}

}  // namespace ipusim
