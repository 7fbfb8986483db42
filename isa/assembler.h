#pragma once

#include <string>
#include <string_view>

#include "isa/executable.h"
#include "isa/target.h"

namespace ipusim {

/// docs/assembly.md describes the language. Errors start with "source_name:line:column:".
Executable assemble(std::string_view source, const Target& target, const std::string& source_name);

}  // namespace ipusim
