#pragma once

#include <string>
#include <vector>

#include "codegen/layout/piece.h"

namespace ipusim {

class Redistribution;

struct Overwrite {
  const DistributedTensor* from = nullptr;
  const DistributedTensor* to = nullptr;  ///< stored
};

/// Adds one copy to others. None of them may read what any of them writes.
void add_copy(const Program& program, const Overwrite& write, Redistribution& moves);

/// Copies as if all at once: a source may lie in any destination, and is read as it was before.
void overwrite(Program& program, const std::vector<Overwrite>& writes, const std::string& role);

}  // namespace ipusim
