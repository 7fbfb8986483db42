#pragma once

#include <algorithm>

#include "isa/target.h"
#include "support/arithmetic.h"

namespace ipusim {

/// A supertile's place on the chip. Row 0 lies next to the spine.
struct TilePlace {
  int column = 0;
  int row = 0;
};

inline int supertile_rows(const Target& target) {
  return static_cast<int>(ceil_div(target.tiles, kTilesPerSupertile * target.exchange_columns));
}

/// Pairs of tiles climb their column and come back down it.
inline TilePlace place_of_tile(const Target& target, int tile) {
  const int rows = supertile_rows(target);
  const int column_tiles = kTilesPerSupertile * rows;
  const int pair = tile % column_tiles / 2;
  return {tile / column_tiles, std::min(pair, 2 * rows - 1 - pair)};
}

}  // namespace ipusim
