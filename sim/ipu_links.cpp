#include "sim/ipu_links.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sim/kernel.h"
#include "support/text.h"

namespace ipusim {

IpuLinks::IpuLinks(const sc_core::sc_module_name& name, SharedState& shared)
    : sc_module(name), shared_(shared) {
  for (const LinkTransfer& transfer : shared.executable.link_transfers) {
    timings_.push_back(time_link_transfer(shared.executable.target, transfer));
  }
}

void IpuLinks::reset() { requests_.assign(shared_.executable.target.ipus, std::nullopt); }

void IpuLinks::arrive(int chip, const SyncRequest& request) {
  requests_[chip] = request;
  check_agreement(chip);
  if (!request.zone) return;
  for (int other = 0; other < chips.size(); ++other) {
    if (chips[other]->has_program() && !requests_[other]) return;
  }
  run_transfer(chip, request.transfer);
}

void IpuLinks::check_agreement(int chip) const {
  for (int other = 0; other < chips.size(); ++other) {
    if (!requests_[other] || agree(*requests_[other], *requests_[chip])) continue;
    const auto [waiter, culprit] =
        requests_[other]->zone ? std::pair(other, chip) : std::pair(chip, other);
    chips[waiter]->raise("deadlock",
                         fmt::format("it {}, but IPU {} {}", describe(*requests_[waiter]), culprit,
                                     describe(*requests_[culprit])));
  }
}

/// Every chip rests until the transfer is over, so the words can move ahead of simulated time.
void IpuLinks::run_transfer(int last_chip, uint32_t index) {
  if (index >= timings_.size()) {
    chips[last_chip]->raise("bad link transfer",
                            fmt::format("LINK_TRANSFER is {}, but the program has {}", index,
                                        counted(std::ssize(timings_), "link transfer")));
  }
  int64_t last_arrival = 0;
  for (const std::optional<SyncRequest>& request : requests_) {
    if (request) last_arrival = std::max(last_arrival, request->cycle);
  }
  const int64_t release = last_arrival + shared_.executable.target.global_sync_cycles;
  const int64_t end = release + timings_[index].cycles;
  {
    const Kernel::Pause pause;
    shared_.memory.copy(shared_.executable.link_transfers[index]);
    shared_.recorder->cross_links(release, end, timings_[index].bytes_sent);
  }
  for (int chip = 0; chip < chips.size(); ++chip) {
    if (requests_[chip]) chips[chip]->end_link_transfer(end);
  }
  reset();
}

}  // namespace ipusim
