#pragma once

#include <array>
#include <optional>
#include <vector>

#include "sim/check/paged_words.h"
#include "sim/check/suspicion.h"

namespace ipusim::check {

/// Two threads race on a word if one of them writes it, and neither a launch nor a `sync` puts
/// their accesses in order.
class Races {
 public:
  explicit Races(const Target& target) : words_(target, {}), launched_(target.workers) {}

  void launch(int worker, int64_t cycle) { launched_[worker] = cycle; }

  /// All that came before `cycle` is over.
  void join(int64_t cycle) { joined_ = cycle; }

  /// The same, and frees the memory.
  void forget() { words_.clear(); }

  /// Notes an access to one word, and returns an earlier one that it races with.
  std::optional<Touch> touch(uint32_t address, const Touch& now);

 private:
  struct History {
    Touch store;
    /// The latest of two workers, so one is another's than any store, and then the supervisor's.
    /// A launch puts that one in order, so it cannot stand in for a worker's.
    std::array<Touch, 3> loads;
  };

  bool is_unordered(const Touch& earlier, const Touch& now) const;

  PagedWords<History, 64> words_;
  std::vector<int64_t> launched_;
  int64_t joined_ = 0;
};

}  // namespace ipusim::check
