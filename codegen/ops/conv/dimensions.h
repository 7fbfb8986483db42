#pragma once

#include <cstdint>

#include "codegen/layout/lie.h"

namespace ipusim {

// The dimensions of x [batch, group, in, field...] after dilation and padding, of y [batch, group,
// out, field...], and of w [group, out, in, kernel...].
inline constexpr int32_t kBatchDim = 0;
inline constexpr int32_t kGroupDim = 1;
inline constexpr int32_t kChannelDim = 2;
inline constexpr int32_t kWeightGroupDim = 0;
inline constexpr int32_t kWeightOutDim = 1;
inline constexpr int32_t kWeightInDim = 2;
inline int32_t field_dim(size_t axis) { return static_cast<int32_t>(3 + axis); }

enum Side : uint8_t { kInputSide, kWeightSide };
inline constexpr Side kSides[] = {kInputSide, kWeightSide};

/// With the operands as matrices, the dimension that counts their rows.
inline int32_t row_dim(Side side) { return side == kInputSide ? kBatchDim : kWeightOutDim; }

/// The dimension that is innermost in memory.
inline int32_t inner_dim(const Lie& lie) {
  return lie.axes.empty() ? kChannelDim : lie.axes.back().dim;
}

}  // namespace ipusim
