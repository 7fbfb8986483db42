// Codelets that users write in assembly. docs/codelets.md describes what they may assume.
#pragma once

#include <string>
#include <vector>

#include "codegen/poplar/field.h"
#include "codegen/program/codelet.h"
#include "isa/target.h"

namespace ipusim::poplar {

/// The source sees each field's word in the state as the symbol NAME, its element type as
/// NAME_type, and the word with a tensor's size as NAME_size. Throws Error.
ipusim::Codelet assemble_user_codelet(const std::string& source, const std::string& file,
                                      const std::vector<Field>& fields, const Target& target);

/// Throws Error, which starts with `what`, unless tiles hold this type.
void require_device_type(DType dtype, const std::string& what);

}  // namespace ipusim::poplar
