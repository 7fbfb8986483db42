#include "sim/core/code_cache.h"

#include <atomic>
#include <mutex>

#include "sim/core/fast/decoded_blob.h"

namespace ipusim {

struct CodeCache::Entry {
  std::atomic<bool> ready = false;
  std::unique_ptr<DecodedBlob> blob;
};

CodeCache::CodeCache(const Target& target, std::span<const Blob> blobs, VectorLevel level)
    : target_(target), blobs_(blobs), level_(level), entries_(blobs.size()) {}

CodeCache::~CodeCache() = default;

const DecodedBlob& CodeCache::decoded(uint32_t blob) const {
  Entry& entry = entries_[blob];
  if (!entry.ready.load(std::memory_order_acquire)) {
    const std::scoped_lock lock(decoding_);
    if (entry.blob == nullptr) {
      entry.blob = std::make_unique<DecodedBlob>(
          decode_blob(code_segment(0, blob, blobs_), target_, level_));
      entry.ready.store(true, std::memory_order_release);
    }
  }
  return *entry.blob;
}

}  // namespace ipusim
