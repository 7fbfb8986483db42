#include "exchange/fabric.h"

#include "support/thread_pool.h"

namespace ipusim {

Fabric::Fabric(const sc_core::sc_module_name& name, const Target& target, int threads)
    : sc_module(name),
      target_(target),
      topology_(target),
      threads_(threads),
      sides_(target.tiles) {}

void Fabric::deliver() {
  for (int tile = 0; tile < target_.tiles; ++tile) sides_[tile] = tiles[tile]->exchange_side();
  const auto serve = [&](size_t tile) {
    if (auto fault = receive(target_, topology_, sides_, static_cast<uint32_t>(tile))) {
      tiles[static_cast<int>(tile)]->fail_to_receive(std::move(*fault));
    }
  };
  parallel_for(sides_.size(), serve, threads_);
}

}  // namespace ipusim
