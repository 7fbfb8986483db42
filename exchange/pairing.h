// Chooses the messages that go at double width, to both tiles of a pair at once.
#pragma once

#include <cstdint>
#include <optional>

#include "exchange/scheduler.h"
#include "isa/target.h"

namespace ipusim {

/// For planners: the rate at which a tile receives data that `sharing` consecutive tiles all
/// want, the first of them even-numbered. Every run must be whole, aligned 64-bit words.
inline int receive_bytes_per_cycle(const Target& target, int64_t sharing) {
  return target.exchange_bytes_per_cycle * (sharing % 2 == 0 ? 2 : 1);
}

/// The same transfers with wide messages, if that leaves the busiest tile less to do. A message
/// with both paired and lone receivers may be sent twice, once at each width.
std::optional<ExchangePlan> with_wide_messages(const Target& target, const ExchangePlan& plan);

}  // namespace ipusim
