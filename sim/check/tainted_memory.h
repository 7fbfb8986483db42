#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "sim/check/paged_words.h"
#include "sim/check/suspicion.h"

namespace ipusim::check {

inline constexpr uint32_t kAllBits = ~0U;

/// The bits of a tile's memory that cannot be trusted, and why. A word that is tainted for no
/// reason has never been written.
class TaintedMemory {
 public:
  /// The tainted words of a stretch that is on its way to another tile.
  struct Parcel {
    struct Word {
      uint32_t offset = 0;
      uint32_t bits = 0;
      std::optional<Suspicion> reason;
    };
    std::vector<Word> tainted;
    uint32_t bytes = 0;
  };

  /// Every word starts with the bits `blank`.
  TaintedMemory(const Target& target, uint32_t blank) : words_(target, blank), blank_(blank) {}

  /// Of an aligned value of at most 4 bytes.
  uint32_t bits(uint32_t address, uint32_t bytes) const {
    return words_.get(address) >> shift_of(address) & ones(bytes);
  }
  bool is_all_tainted(uint32_t address, uint32_t bytes) const;
  const Suspicion* reason(uint32_t address) const;

  /// For one word.
  void set(uint32_t address, uint32_t bits, const Suspicion* reason);

  /// These bytes have been written.
  void trust(uint32_t address, uint32_t bytes);
  /// These words are as they started.
  void blank(uint32_t address, uint32_t bytes);

  Parcel pack(uint32_t address, uint32_t bytes) const;
  void unpack(const Parcel& parcel, uint32_t address);

 private:
  static uint32_t shift_of(uint32_t address) { return 8 * (address % kWordBytes); }
  static uint32_t ones(uint32_t bytes) { return kAllBits >> 8 * (kWordBytes - bytes); }

  PagedWords<uint32_t, 256> words_;
  uint32_t blank_;
  std::map<uint32_t, Suspicion> reasons_;  ///< by the address of the word
};

}  // namespace ipusim::check
