#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "isa/executable.h"
#include "isa/instruction.h"

namespace ipusim {

/// Whole instruction words that one tile holds at `address`.
struct CodeSegment {
  uint32_t address = 0;
  uint32_t blob = 0;
  std::span<const std::byte> bytes;

  uint32_t end() const { return address + static_cast<uint32_t>(bytes.size()); }
  bool holds(uint32_t pc) const {
    return pc - address < bytes.size() && (pc - address) % kInstructionBytes == 0;
  }
  uint32_t word_at(uint32_t pc) const {
    uint32_t word = 0;
    std::memcpy(&word, &bytes[pc - address], sizeof word);
    return word;
  }
};

CodeSegment code_segment(uint32_t address, uint32_t blob, std::span<const Blob> blobs);

/// Where a tile's code lies. Code never changes, so it is read from the blobs.
class CodeMap {
 public:
  CodeMap(const TileImage& image, std::span<const Blob> blobs);

  /// Null if no instruction starts at `pc`.
  const CodeSegment* find(uint32_t pc) const {
    return recent_ != nullptr && recent_->holds(pc) ? recent_ : search(pc);
  }

  /// Throws InstructionFault instead.
  const CodeSegment& require(uint32_t pc) const;

  std::span<const CodeSegment> segments() const { return segments_; }

  /// The end of the last segment.
  uint32_t end() const { return end_; }

 private:
  const CodeSegment* search(uint32_t pc) const;

  std::vector<CodeSegment> segments_;
  uint32_t end_ = 0;
  mutable const CodeSegment* recent_ = nullptr;
};

}  // namespace ipusim
