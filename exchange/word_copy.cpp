#include "exchange/word_copy.h"

#include <algorithm>
#include <cstring>

#include "isa/exchange_limits.h"

namespace ipusim {
namespace {

static_assert(sizeof(WordCopy) == 8 && kWideSource == 1 << 14 &&
              (1 << kAddressBits) / kExchangeWordBytes == 1 << 19);

constexpr size_t kWord = kExchangeWordBytes;

/// Most copies are a cache line or two, and each misses the host's cache, so ask early.
constexpr size_t kLookAhead = 12;

template <size_t Bytes>
void copy_ends(std::byte* to, const std::byte* from, size_t bytes) {
  std::memcpy(to, from, Bytes);
  std::memcpy(to + bytes - Bytes, from + bytes - Bytes, Bytes);
}

void copy_words(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes > 64) {
    std::memcpy(to, from, bytes);
  } else if (bytes >= 32) {
    copy_ends<32>(to, from, bytes);
  } else if (bytes >= 16) {
    copy_ends<16>(to, from, bytes);
  } else if (bytes >= 8) {
    copy_ends<8>(to, from, bytes);
  } else {
    std::memcpy(to, from, kWord);
  }
}

}  // namespace

void add_copy(std::vector<WordCopy>& copies, uint32_t sender, uint32_t from, uint32_t to,
              uint32_t bytes) {
  from /= kWord;
  to /= kWord;
  uint32_t words = bytes / kWord;
  if (!copies.empty()) {
    WordCopy& last = copies.back();
    const uint32_t length = last.words;
    if (last.sender == sender && last.from + length == from && last.to + length == to &&
        length + words <= WordCopy::kMostWords) {
      last.words = length + words;
      return;
    }
  }
  for (uint32_t part = 0; words > 0; words -= part, from += part, to += part) {
    part = std::min(words, WordCopy::kMostWords);
    copies.push_back({from, to, part, sender});
  }
}

Extents extents_of(std::span<const WordCopy> copies) {
  // Rough, since it only guides prefetching: a copy joins the first extent that is near it.
  constexpr uint32_t kNear = 2048;
  Extents extents{};
  for (const WordCopy copy : copies) {
    const uint32_t start = copy.to * kWord;
    const uint32_t end = start + copy.words * kWord;
    for (Extent& extent : extents) {
      if (extent.bytes == 0) extent.start = start;
      const uint32_t old_end = extent.start + extent.bytes;
      if (start > old_end + kNear || end + kNear < extent.start) continue;
      extent.start = std::min(extent.start, start);
      extent.bytes = std::max(old_end, end) - extent.start;
      break;
    }
  }
  return extents;
}

void perform_copies(std::span<const WordCopy> copies, std::span<std::byte* const> memories,
                    std::byte* receiver) {
  const auto source = [&](WordCopy copy) { return memories[copy.sender] + copy.from * kWord; };
  const auto prefetch = [&](WordCopy copy) {
    const size_t last = (copy.words - 1) * kWord;
    __builtin_prefetch(source(copy));
    __builtin_prefetch(source(copy) + last);
    __builtin_prefetch(receiver + copy.to * kWord, 1);
    __builtin_prefetch(receiver + copy.to * kWord + last, 1);
  };
  for (const WordCopy copy : copies.first(std::min(kLookAhead, copies.size()))) prefetch(copy);
  for (size_t index = 0; index < copies.size(); ++index) {
    if (index + kLookAhead < copies.size()) prefetch(copies[index + kLookAhead]);
    const WordCopy copy = copies[index];
    copy_words(receiver + copy.to * kWord, source(copy), copy.words * kWord);
  }
}

}  // namespace ipusim
