// The host's side of an exchange: copies between the tiles' memories.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ipusim {

/// Words of 32 bits that a tile hears. `from` and `to` count words from the base of memory.
struct WordCopy {
  static constexpr uint32_t kMostWords = (1 << 12) - 1;

  uint64_t from : 19;
  uint64_t to : 19;
  uint64_t words : 12;
  uint64_t sender : 14;
};

/// Joins it to the last copy where it can. The offsets are in bytes, and all are whole words.
void add_copy(std::vector<WordCopy>& copies, uint32_t sender, uint32_t from, uint32_t to,
              uint32_t bytes);

/// The stretches of memory that some copies fill, in bytes from its base.
struct Extent {
  uint32_t start = 0;
  uint32_t bytes = 0;
};
using Extents = std::array<Extent, 4>;

Extents extents_of(std::span<const WordCopy> copies);

/// In order. `memories` has each tile's, at Target::memory_base.
void perform_copies(std::span<const WordCopy> copies, std::span<std::byte* const> memories,
                    std::byte* receiver);

}  // namespace ipusim
