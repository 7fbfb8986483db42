#pragma once

#include <string>
#include <vector>

#include "codegen/codelets/copy.h"
#include "codegen/program/program.h"

namespace ipusim {

/// The fabric moves only runs of whole words. Whatever else needs a copy within the tile first
/// or afterwards.
struct Routes {
  std::vector<LocalCopy> before;
  Exchange exchange;
  std::vector<LocalCopy> after;
};

/// Turns copies, which may cross tiles, into messages and local copies. Each inner list has one
/// destination tile. Staging buffers are added to the program, named after `role`.
Routes route(Program& program, const std::vector<std::vector<LocalCopy>>& copies,
             const std::string& role);

}  // namespace ipusim
