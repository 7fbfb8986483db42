#include "sim/check/races.h"

namespace ipusim::check {

bool Races::is_unordered(const Touch& earlier, const Touch& now) const {
  if (earlier.cycle < joined_ || earlier.worker == now.worker) return false;
  return earlier.worker != TileFault::kSupervisor || earlier.cycle > launched_[now.worker];
}

std::optional<Touch> Races::touch(uint32_t address, const Touch& now) {
  auto& [store, loads] = words_.at(address);
  std::optional<Touch> rival;
  if (is_unordered(store, now)) rival = store;
  if (now.is_store) {
    for (const Touch& load : loads) {
      if (!rival && is_unordered(load, now)) rival = load;
    }
    store = now;
  } else if (now.worker == TileFault::kSupervisor) {
    loads.back() = now;
  } else {
    if (loads[0].worker != now.worker) loads[1] = loads[0];
    loads[0] = now;
  }
  return rival;
}

}  // namespace ipusim::check
