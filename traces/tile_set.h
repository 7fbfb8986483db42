#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace ipusim {

class TileSet {
 public:
  void insert(size_t tile) {
    if (words_.size() <= tile / 64) words_.resize(tile / 64 + 1);
    words_[tile / 64] |= uint64_t{1} << tile % 64;
  }

  void insert(const TileSet& other) {
    words_.resize(std::max(words_.size(), other.words_.size()));
    for (size_t i = 0; i < other.words_.size(); ++i) words_[i] |= other.words_[i];
  }

  int size() const {
    int count = 0;
    for (const uint64_t word : words_) count += std::popcount(word);
    return count;
  }

 private:
  std::vector<uint64_t> words_;
};

}  // namespace ipusim
