// Windows that slide over the field of a tensor [batch, channels, field...].
#pragma once

#include "graph/primitives.h"
#include "support/tensor.h"

namespace ipusim {

inline constexpr int kMaxWindowAxes = 3;

/// One element for each window that fits. Throws Error if x and `window` do not go together.
Shape windowed_shape(const Shape& x, const prim::Window& window);

}  // namespace ipusim
