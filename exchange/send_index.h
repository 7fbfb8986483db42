#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "exchange/events.h"

namespace ipusim {

/// One tile's sends, found by their time. A search would miss the host's cache at every step,
/// since each listener comes to them cold.
class SendIndex {
 public:
  SendIndex() = default;
  explicit SendIndex(std::span<const SendEvent> sends);

  std::span<const SendEvent> all() const { return sends_; }
  bool has_wide() const { return has_wide_; }

  /// A send that is no later than the last one to start by `cycle`, and seldom far before it.
  const SendEvent* near(int64_t cycle) const {
    const int64_t bucket = (cycle - start_) >> shift_;
    return sends_.data() + firsts_[bucket < 0 ? 0 : bucket < kBuckets ? bucket : kBuckets - 1];
  }

  /// From the last send to start by `cycle`; all of them if there is none.
  std::span<const SendEvent> from(int64_t cycle) const;

 private:
  static constexpr int kBuckets = 56;

  std::span<const SendEvent> sends_;
  int64_t start_ = 0;
  int shift_ = 0;  ///< a bucket has 2^shift_ cycles
  bool has_wide_ = false;
  std::array<uint32_t, kBuckets> firsts_{};
};

}  // namespace ipusim
