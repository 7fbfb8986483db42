#pragma once

#include "codegen/codelets/user_field.h"

namespace ipusim::poplar {

using Field = UserField;

}  // namespace ipusim::poplar
