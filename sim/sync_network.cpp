#include "sim/sync_network.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

namespace ipusim {

bool agree(const SyncRequest& a, const SyncRequest& b) {
  return a.zone == b.zone && a.transfer == b.transfer;
}

std::string describe(const SyncRequest& request) {
  if (!request.zone) return "has ended";
  const std::string text = fmt::format("waits at `sync {}`", to_string(*request.zone));
  if (request.zone == Zone::Internal) return text;
  return fmt::format("{} for transfer {}", text, request.transfer);
}

SyncRequest SyncNetwork::gather() {
  // The first tile to wait sets the terms.
  SyncRequest terms;
  int first = 0;
  int64_t last_cycle = 0;
  for (int tile = 0; tile < tiles.size(); ++tile) {
    const std::optional<SyncRequest> request = tiles[tile]->sync_request();
    if (!request) continue;
    last_cycle = std::max(last_cycle, request->cycle);
    if (request->zone && (!terms.zone || request->cycle < terms.cycle)) {
      terms = *request;
      first = tile;
    }
  }
  for (int tile = 0; tile < tiles.size(); ++tile) {
    const std::optional<SyncRequest> request = tiles[tile]->sync_request();
    if (!request || agree(*request, terms)) continue;
    tiles[first]->raise("deadlock", fmt::format("it {}, but tile {} {}", describe(terms),
                                                first_tile_ + tile, describe(*request)));
  }
  const bool is_chips_own = terms.zone && terms.zone != Zone::External;
  terms.cycle = last_cycle + (is_chips_own ? sync_cycles_ : 0);
  released_.notify(clock_.time_until(terms.cycle));
  return terms;
}

}  // namespace ipusim
