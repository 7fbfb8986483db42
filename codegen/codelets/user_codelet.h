// Codelets that users write in assembly. docs/codelets.md describes what they may assume.
#pragma once

#include <string>
#include <vector>

#include "codegen/codelets/user_field.h"
#include "codegen/program/codelet.h"
#include "isa/target.h"

namespace ipusim {

/// The source sees each field's word in the state as the symbol NAME, its element type as
/// NAME_type, and the word with a tensor's size as NAME_size. Throws Error.
Codelet assemble_user_codelet(const std::string& source, const std::string& file,
                              const std::vector<UserField>& fields, const Target& target);

/// The scalars whose word the source never names. It must assemble.
std::vector<std::string> unnamed_scalars(const std::string& source, const std::string& file,
                                         const std::vector<UserField>& fields,
                                         const Target& target);

/// Throws Error, which starts with `what`, unless tiles hold this type.
void require_device_type(DType dtype, const std::string& what);

}  // namespace ipusim
