#include "sim/sync_network.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

namespace ipusim {
namespace {

bool agree(const SyncRequest& a, const SyncRequest& b) {
  return a.zone == b.zone && (a.zone != Zone::Host || a.host_transfer == b.host_transfer);
}

std::string describe(const SyncRequest& request) {
  if (!request.zone) return "has ended";
  if (request.zone != Zone::Host)
    return fmt::format("waits at `sync {}`", to_string(*request.zone));
  return fmt::format("waits at `sync host` for transfer {}", request.host_transfer);
}

}  // namespace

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
    tiles[first]->raise("deadlock", fmt::format("it {}, but tile {} {}", describe(terms), tile,
                                                describe(*request)));
  }
  terms.cycle = last_cycle;
  released_.notify(clock_.time_until(last_cycle + (terms.zone ? sync_cycles_ : 0)));
  return terms;
}

}  // namespace ipusim
