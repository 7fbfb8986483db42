// Operands of `trap` that a fault's message explains.
#pragma once

namespace ipusim {

/// m0 is the index, and m1 and m2 are the lowest and highest that are allowed.
inline constexpr int kTrapIndexOutOfRange = 255;

}  // namespace ipusim
