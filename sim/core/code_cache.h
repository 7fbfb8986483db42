#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "isa/executable.h"
#include "isa/target.h"
#include "sim/core/vector_level.h"

namespace ipusim {

struct DecodedBlob;

/// The fast engine's form of the code that workers run, shared by all tiles. Thread-safe.
class CodeCache {
 public:
  /// `target` and `blobs` must outlive the cache.
  CodeCache(const Target& target, std::span<const Blob> blobs,
            VectorLevel level = default_vector_level());
  ~CodeCache();
  CodeCache(const CodeCache&) = delete;
  CodeCache& operator=(const CodeCache&) = delete;

  std::span<const Blob> blobs() const { return blobs_; }

  /// Decodes on first use, so a supervisor's program, which no worker enters, costs nothing.
  const DecodedBlob& decoded(uint32_t blob) const;

 private:
  struct Entry;

  const Target& target_;
  std::span<const Blob> blobs_;
  VectorLevel level_;
  mutable std::vector<Entry> entries_;
  mutable std::mutex decoding_;
};

}  // namespace ipusim
