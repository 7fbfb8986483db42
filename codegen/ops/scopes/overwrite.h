#pragma once

#include <string>
#include <vector>

#include "codegen/layout/piece.h"

namespace ipusim {

struct Overwrite {
  const DistributedTensor* from = nullptr;
  const DistributedTensor* to = nullptr;  ///< stored, in variables that hold nothing else
};

/// Copies as if all at once: a source may lie in any destination, and is read as it was before.
void overwrite(Program& program, const std::vector<Overwrite>& writes, const std::string& role);

}  // namespace ipusim
