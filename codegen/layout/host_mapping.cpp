#include "codegen/layout/host_mapping.h"

#include "codegen/layout/overlap.h"

namespace ipusim {

UnlinkedMapping map_to_host(const Program& program, const DistributedTensor& tensor) {
  UnlinkedMapping result{{.type = {tensor.dtype, tensor.shape}, .device_dtype = tensor.dtype}};
  const std::vector<int64_t> strides = row_major_strides(tensor.shape);
  for (const Piece& piece : tensor.pieces) {
    Overlap copy{0, piece.offset};
    for (size_t dim = 0; dim < strides.size(); ++dim) copy.from += piece.origin[dim] * strides[dim];
    for (const Axis& axis : piece.axes) {
      copy.loops.push_back({axis.count, axis.step * strides[axis.dim], axis.stride});
    }
    order_by_destination(copy);
    merge_loops(copy.loops);
    result.variables.push_back(piece.variable);
    result.mapping.blocks.push_back({static_cast<uint32_t>(program.variables[piece.variable].tile),
                                     static_cast<uint32_t>(copy.to * device_size_of(tensor.dtype)),
                                     copy.from,
                                     {copy.loops.begin(), copy.loops.end()}});
  }
  return result;
}

}  // namespace ipusim
