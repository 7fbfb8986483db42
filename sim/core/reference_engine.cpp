#include <algorithm>

#include "sim/core/engines.h"
#include "sim/core/worker_step.h"

namespace ipusim {

void run_reference_engine(TileState& tile, Supervisor& supervisor, int64_t limit) {
  while (!supervisor.stop() && !tile.fault) {
    Worker& next = *std::ranges::min_element(tile.workers, {}, &Worker::next_cycle);
    if (supervisor.step(std::min(limit, next.next_cycle))) continue;
    if (tile.fault || next.next_cycle >= limit) return;
    step_worker(tile, next);
  }
}

}  // namespace ipusim
