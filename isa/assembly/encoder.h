// Statements to bytes. `address` is the statement's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "isa/assembly/syntax.h"

namespace ipusim::assembly {

void append_bits(std::vector<std::byte>& bytes, uint64_t bits, int count);
void append_code(std::vector<std::byte>& bytes, const Code& code, Scope& scope, int64_t address);
void append_values(std::vector<std::byte>& bytes, const Values& values, Scope& scope,
                   int64_t address);

}  // namespace ipusim::assembly
