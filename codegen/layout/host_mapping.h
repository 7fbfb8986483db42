#pragma once

#include "codegen/layout/piece.h"
#include "codegen/program/program.h"

namespace ipusim {

/// How the row-major tensor on the host corresponds to its pieces, which are all stored.
UnlinkedMapping map_to_host(const Program& program, const DistributedTensor& tensor);

}  // namespace ipusim
