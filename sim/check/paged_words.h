#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "isa/target.h"

namespace ipusim::check {

inline constexpr uint32_t kWordBytes = 4;

/// A T for each word of a tile's memory. Only pages that have been changed take room.
template <typename T, uint32_t PageWords>
class PagedWords {
 public:
  PagedWords(const Target& target, T blank) : base_(target.memory_base), blank_(blank) {}

  const T& get(uint32_t address) const {
    const uint32_t word = (address - base_) / kWordBytes;
    const uint32_t page = word / PageWords;
    return page < pages_.size() && pages_[page] ? (*pages_[page])[word % PageWords] : blank_;
  }

  T& at(uint32_t address) {
    const uint32_t word = (address - base_) / kWordBytes;
    const uint32_t page = word / PageWords;
    if (page >= pages_.size()) pages_.resize(page + 1);
    if (!pages_[page]) {
      pages_[page] = std::make_unique_for_overwrite<Page>();
      pages_[page]->fill(blank_);
    }
    return (*pages_[page])[word % PageWords];
  }

  void clear() { pages_ = std::vector<std::unique_ptr<Page>>(); }

 private:
  using Page = std::array<T, PageWords>;

  uint32_t base_;
  T blank_;
  std::vector<std::unique_ptr<Page>> pages_;
};

}  // namespace ipusim::check
