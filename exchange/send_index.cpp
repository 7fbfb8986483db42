#include "exchange/send_index.h"

#include <algorithm>
#include <bit>

namespace ipusim {

SendIndex::SendIndex(std::span<const SendEvent> sends) : sends_(sends) {
  if (sends.empty()) return;
  start_ = sends.front().cycle;
  shift_ = std::bit_width(static_cast<uint64_t>(sends.back().cycle - start_) / kBuckets);
  has_wide_ = std::ranges::any_of(sends, &SendEvent::is_wide);
  uint32_t last = 0;
  for (int64_t bucket = 0; bucket < kBuckets; ++bucket) {
    const int64_t cycle = start_ + (bucket << shift_);
    while (last + 1 < sends.size() && sends[last + 1].cycle <= cycle) ++last;
    firsts_[bucket] = last;
  }
}

std::span<const SendEvent> SendIndex::from(int64_t cycle) const {
  constexpr int kMostSteps = 8;
  if (sends_.empty()) return {};
  const SendEvent* end = sends_.data() + sends_.size();
  const SendEvent* send = near(cycle);
  for (int step = 0; step < kMostSteps; ++step, ++send) {
    if (send + 1 == end || send[1].cycle > cycle) return {send, end};
  }
  return {std::ranges::upper_bound(send, end, cycle, {}, &SendEvent::cycle) - 1, end};
}

}  // namespace ipusim
