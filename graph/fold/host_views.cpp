#include <numeric>

#include "graph/fold/host_ops.h"
#include "graph/shapes.h"
#include "support/strided.h"

namespace ipusim {
namespace {

/// Where the elements of a box lie in a dense tensor.
struct StridedBox {
  int64_t offset = 0;
  std::vector<int64_t> strides;
};

StridedBox whole(const Shape& shape) { return {0, row_major_strides(shape)}; }

StridedBox window(const Shape& shape, const std::vector<int64_t>& starts,
                  const std::vector<int64_t>& steps) {
  StridedBox box = whole(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    box.offset += starts[axis] * box.strides[axis];
    box.strides[axis] *= steps[axis];
  }
  return box;
}

void copy_box(const Shape& box, const HostTensor& from, const StridedBox& source, HostTensor& to,
              const StridedBox& destination) {
  if (element_count(box) == 0) return;
  std::vector<CopyLoop> loops;
  loops.reserve(box.size());
  for (size_t axis = 0; axis < box.size(); ++axis) {
    loops.push_back({box[axis], source.strides[axis], destination.strides[axis]});
  }
  const int size = size_of(from.type.dtype);
  strided_copy(&from.bytes[source.offset * size], &to.bytes[destination.offset * size], loops,
               size);
}

HostTensor gather(const HostTensor& x, const StridedBox& source, const Shape& shape) {
  HostTensor result = HostTensor::zeros({x.type.dtype, shape});
  copy_box(shape, x, source, result, whole(shape));
  return result;
}

}  // namespace

HostTensor host_broadcast(const HostTensor& x, const Shape& shape) {
  StridedBox source = whole(x.type.shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (x.type.shape[axis] == 1) source.strides[axis] = 0;
  }
  return gather(x, source, shape);
}

HostTensor host_transpose(const HostTensor& x, const prim::Transpose& transpose) {
  return gather(x, {0, pick_axes(row_major_strides(x.type.shape), transpose.permutation)},
                pick_axes(x.type.shape, transpose.permutation));
}

HostTensor host_slice(const HostTensor& x, const prim::Slice& slice, const Shape& shape) {
  return gather(x, window(x.type.shape, slice.starts, slice.steps), shape);
}

HostTensor host_pad(const HostTensor& x, const prim::Pad& pad, const Shape& shape) {
  HostTensor result = HostTensor::zeros({x.type.dtype, shape});
  copy_box(x.type.shape, x, whole(x.type.shape), result, window(shape, pad.lower, pad.steps));
  return result;
}

HostTensor host_concat(const std::vector<HostTensor>& parts, int axis, const Shape& shape) {
  HostTensor result = HostTensor::zeros({parts.front().type.dtype, shape});
  StridedBox destination = whole(shape);
  for (const HostTensor& part : parts) {
    copy_box(part.type.shape, part, whole(part.type.shape), result, destination);
    destination.offset += part.type.shape[axis] * destination.strides[axis];
  }
  return result;
}

HostTensor host_gather(const HostTensor& data, const std::vector<int64_t>& places,
                       const Shape& shape) {
  HostTensor result = HostTensor::zeros({data.type.dtype, shape});
  const int64_t inner = shape[2];
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    const int64_t row = i / shape[1] * data.type.shape[1] + places[i];
    copy_box({inner}, data, {row * inner, {1}}, result, {i * inner, {1}});
  }
  return result;
}

HostTensor host_iota(const TensorType& type) {
  HostTensor result = HostTensor::zeros(type);
  std::iota(result.as<int32_t>().begin(), result.as<int32_t>().end(), 0);
  return result;
}

}  // namespace ipusim
