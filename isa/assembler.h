// docs/assembly.md describes the language. Errors start with "file:line:column:".
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "isa/executable.h"
#include "isa/target.h"

namespace ipusim {

/// Gives the contents of an included file, or throws Error. The path starts from the folder of
/// the including file's name. With an empty reader, `.include` is refused and no file is touched.
using IncludeReader = std::function<std::string(const std::string& path)>;

/// Reads an ordinary file of a modest size.
std::string read_included_file(const std::string& path);

/// A listing from `disassemble` holds its own target, which it keeps.
Executable assemble(std::string_view source, const Target& target, const std::string& source_name,
                    const IncludeReader& read_include = read_included_file);

/// Code that starts at its first word, and that any tile can hold at any multiple of 8 bytes.
/// `symbols` are predefined, and the source may not define them again.
Blob assemble_codelet(std::string_view source, const Target& target, const std::string& source_name,
                      const std::map<std::string, int64_t>& symbols,
                      const IncludeReader& read_include = read_included_file);

}  // namespace ipusim
