#pragma once

#include "codegen/layout/piece.h"
#include "codegen/program/program.h"

namespace ipusim {

/// Makes `value` the first contents of the persistent variables that `tensor` is stored in.
void set_contents(Program& program, const DistributedTensor& tensor, const HostTensor& value);

}  // namespace ipusim
