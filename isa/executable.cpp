#include "isa/executable.h"

namespace ipusim {

std::vector<size_t> Executable::code_bytes() const {
  std::vector<size_t> sizes;
  for (const TileImage& image : tiles) {
    size_t& size = sizes.emplace_back();
    for (const Segment& segment : image.segments) {
      const Blob& blob = blobs[segment.blob];
      if (blob.is_code) size += blob.bytes.size();
    }
  }
  return sizes;
}

}  // namespace ipusim
