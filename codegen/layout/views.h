// Views describe the same memory in other coordinates. They emit no code. The primitives of the
// same names in graph/primitives.h say what the arguments mean.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/layout/piece.h"

namespace ipusim::view {

DistributedTensor reshape(const DistributedTensor& tensor, const Shape& shape);

DistributedTensor transpose(DistributedTensor tensor, const std::vector<int>& permutation);

DistributedTensor slice(const DistributedTensor& tensor, const Shape& shape,
                        const std::vector<int64_t>& starts, const std::vector<int64_t>& steps);

DistributedTensor concat(const std::vector<const DistributedTensor*>& parts, int axis);

DistributedTensor pad(DistributedTensor tensor, const Shape& shape,
                      const std::vector<int64_t>& lower, const std::vector<int64_t>& steps);

DistributedTensor broadcast(DistributedTensor tensor, const Shape& shape);

}  // namespace ipusim::view
