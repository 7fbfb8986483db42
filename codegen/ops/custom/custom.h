#pragma once

#include "codegen/lowering.h"

namespace ipusim {

/// The user's codelet runs once on each tile, over that tile's share of the elements.
void lower(Lowering& lowering, const Node& node, const prim::Custom& custom);

}  // namespace ipusim
