#include "graph/random_seed.h"

#include "graph/builder.h"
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

void GraphBuilder::declare_random_seed() {
  if (!find_random_seed(graph_)) state(std::string(kRandomSeedState), random_seed_tensor(0).type);
}

ValueId GraphBuilder::random(const Shape& shape, const prim::Random& params) {
  declare_random_seed();
  return add_node(params, {}, {{DType::F32, shape}}).front();
}

}  // namespace ipusim
