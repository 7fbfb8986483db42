#pragma once

#include <vector>

#include "codegen/lowering.h"

namespace ipusim::elementwise {

/// Places or copies values into a layout. Returns, for each, the addresses of its blocks.
std::vector<std::vector<Address>> bring_operands(Lowering& lowering,
                                                 const std::vector<ValueId>& values,
                                                 const Layout& layout);

}  // namespace ipusim::elementwise
