#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "isa/target.h"

namespace ipusim {

/// Of a vertex whose busiest worker takes `slots`, with the supervisor's launch and wait.
inline int64_t vertex_cycles(const Target& target, int64_t slots) {
  return slots * target.workers + int64_t{2} * target.supervisor_latency;
}

/// Planners learn a codelet's timing by writing it. This remembers what `measure` gave for `form`.
template <typename Form, typename Measure>
auto timing_of(const Form& form, const Measure& measure) {
  static std::mutex mutex;
  static std::map<Form, decltype(measure())> known;
  const std::scoped_lock lock(mutex);
  const auto entry = known.find(form);
  return entry != known.end() ? entry->second : known.emplace(form, measure()).first->second;
}

}  // namespace ipusim
