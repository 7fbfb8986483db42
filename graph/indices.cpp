#include "graph/indices.h"

#include "graph/scalars.h"
#include "support/error.h"

namespace ipusim {

std::vector<int64_t> resolve_indices(const HostTensor& indices, int64_t length,
                                     prim::NegativeIndices negative) {
  const int64_t lowest = negative == prim::NegativeIndices::Wrap ? -length : 0;
  std::vector<int64_t> places(element_count(indices.type.shape));
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    const WideInt index = load_integer(indices, i);
    if (index < lowest || index >= length) {
      fail("the index {} is out of range: it must be from {} to {}", index, lowest, length - 1);
    }
    places[i] = static_cast<int64_t>(index < 0 ? index + length : index);
  }
  return places;
}

}  // namespace ipusim
