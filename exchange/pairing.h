// Chooses the messages that go at double width, to both tiles of a pair at once.
#pragma once

#include <optional>

#include "exchange/scheduler.h"
#include "isa/target.h"

namespace ipusim {

/// The same transfers with wide messages, if that leaves the busiest tile less to do. A message
/// with both paired and lone receivers may be sent twice, once at each width.
std::optional<ExchangePlan> with_wide_messages(const Target& target, const ExchangePlan& plan);

}  // namespace ipusim
