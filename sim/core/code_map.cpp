#include "sim/core/code_map.h"

#include <algorithm>

#include "isa/machine/instruction_fault.h"

namespace ipusim {

CodeSegment code_segment(uint32_t address, uint32_t blob, std::span<const Blob> blobs) {
  const std::span<const std::byte> bytes = blobs[blob].bytes;
  return {address, blob, bytes.first(bytes.size() - bytes.size() % kInstructionBytes)};
}

CodeMap::CodeMap(const TileImage& image, std::span<const Blob> blobs) {
  for (const Segment& segment : image.segments) {
    if (!blobs[segment.blob].is_code) continue;
    const CodeSegment code = code_segment(segment.address, segment.blob, blobs);
    end_ = std::max(end_, code.end());
    if (!code.bytes.empty()) segments_.push_back(code);
  }
}

const CodeSegment* CodeMap::search(uint32_t pc) const {
  const auto after = std::ranges::upper_bound(segments_, pc, {}, &CodeSegment::address);
  if (after == segments_.begin() || !std::prev(after)->holds(pc)) return nullptr;
  recent_ = &*std::prev(after);
  return recent_;
}

const CodeSegment& CodeMap::require(uint32_t pc) const {
  const CodeSegment* segment = find(pc);
  if (segment != nullptr) return *segment;
  const bool follows_code = std::ranges::count(segments_, pc, &CodeSegment::end) > 0;
  raise_fault(FaultKind::BadPc, "no instruction starts at {:#x}{}", pc,
              follows_code ? ", where the code ends. Is an `exitz` or a branch missing?" : "");
}

}  // namespace ipusim
