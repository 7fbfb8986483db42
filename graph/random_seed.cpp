#include "graph/random_seed.h"

#include "support/error.h"

namespace ipusim {

HostTensor random_seed_tensor(uint64_t seed) {
  HostTensor tensor = HostTensor::zeros({DType::U32, {2}});
  tensor.as<uint32_t>()[0] = static_cast<uint32_t>(seed);
  tensor.as<uint32_t>()[1] = static_cast<uint32_t>(seed >> 32U);
  return tensor;
}

std::optional<ValueId> find_random_seed(const Graph& graph) {
  for (const Port& state : graph.states) {
    if (state.name != kRandomSeedState) continue;
    if (graph.type(state.value) != random_seed_tensor(0).type) {
      fail("the name '{}' is reserved for the random seed", kRandomSeedState);
    }
    return state.value;
  }
  return {};
}

}  // namespace ipusim
