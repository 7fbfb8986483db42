// Primitives on dense host tensors.
#pragma once

#include <optional>
#include <vector>

#include "graph/primitives.h"

namespace ipusim {

/// With the tile's numerics, except that 64-bit integers keep their width. The operands have the
/// result's shape. Nothing for the functions that only tiles round correctly, such as Exp.
std::optional<HostTensor> host_elementwise(ElementwiseOp op,
                                           const std::vector<HostTensor>& operands,
                                           const TensorType& result);

HostTensor host_broadcast(const HostTensor& x, const Shape& shape);
HostTensor host_transpose(const HostTensor& x, const prim::Transpose& transpose);
HostTensor host_slice(const HostTensor& x, const prim::Slice& slice, const Shape& shape);
HostTensor host_pad(const HostTensor& x, const prim::Pad& pad, const Shape& shape);
HostTensor host_concat(const std::vector<HostTensor>& parts, int axis, const Shape& shape);
/// `places` are the indices, resolved.
HostTensor host_gather(const HostTensor& data, const std::vector<int64_t>& places,
                       const Shape& shape);
HostTensor host_iota(const TensorType& type);

}  // namespace ipusim
