#pragma once

#include <vector>

#include "codegen/codelets/builder.h"

namespace ipusim {

/// How many registers an operand of this kind names.
int register_count(OperandKind kind);
bool is_main_register(OperandKind kind);

/// Packs straight-line code into slots of one instruction, or of a main and an aux one, with the
/// same meaning. Only the last instruction may branch.
std::vector<std::vector<Operation>> form_bundles(const std::vector<Operation>& code);

}  // namespace ipusim
