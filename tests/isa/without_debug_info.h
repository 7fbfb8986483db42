#pragma once

#include "isa/executable.h"

namespace ipusim {

/// The program less its source lines, labels and symbols.
inline Executable without_debug_info(Executable executable) {
  for (Blob& blob : executable.blobs) blob.source = {};
  for (TileImage& image : executable.tiles) {
    image.symbols.clear();
    image.first_name = 0;
  }
  executable.symbol_names.clear();
  return executable;
}

}  // namespace ipusim
