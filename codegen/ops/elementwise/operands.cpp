#include "codegen/ops/elementwise/operands.h"

#include <algorithm>
#include <optional>

#include "codegen/layout/redistribution.h"
#include "codegen/layout/views.h"

namespace ipusim::elementwise {
namespace {

bool repeats_along(const DistributedTensor& tensor, int32_t dim) {
  return std::ranges::all_of(tensor.pieces, [&](const Piece& piece) {
    int64_t repeats = 1;
    for (const Axis& axis : piece.axes) {
      if (axis.dim == dim && (axis.stride == 0 || piece.variable == kNoVariable)) {
        repeats *= axis.count;
      }
    }
    return repeats == tensor.shape[dim];
  });
}

/// What `tensor` is a broadcast of, if that is no larger than a block. Sending all of it to every
/// tile is one multicast, whereas each tile's own parts would have to be sent one by one.
std::optional<DistributedTensor> small_source(const DistributedTensor& tensor,
                                              const Layout& layout) {
  Shape shape = tensor.shape;
  for (int32_t dim = 0; dim < std::ssize(shape); ++dim) {
    if (repeats_along(tensor, dim)) shape[dim] = 1;
  }
  const int64_t block = element_count(tensor.shape) / std::ssize(layout);
  if (shape == tensor.shape || element_count(shape) > block) return std::nullopt;
  return view::slice(tensor, shape, Shape(shape.size(), 0), Shape(shape.size(), 1));
}

}  // namespace

std::vector<std::vector<Address>> bring_operands(Lowering& lowering,
                                                 const std::vector<ValueId>& values,
                                                 const Layout& layout) {
  Program& program = lowering.program();
  const int32_t label = program.add_label("operands");
  Redistribution fetches(program);
  Redistribution expansions(program);
  std::vector<std::vector<Address>> addresses;
  for (const ValueId value : values) {
    if (lowering.is_free(value)) lowering.place(value, layout);
    const DistributedTensor& tensor = lowering.tensor(value);
    const std::optional<DistributedTensor> source = small_source(tensor, layout);
    if (!source) {
      addresses.push_back(fetches.gather(tensor, layout, label));
      continue;
    }
    const Shape& shape = source->shape;
    const Piece whole = whole_box(shape);
    Layout replicas;
    for (const Block& block : layout) replicas.push_back({block.tile, {whole}});
    const std::vector<Address> fetched = fetches.gather(*source, replicas, label);
    std::vector<Address>& expanded = addresses.emplace_back();
    for (size_t i = 0; i < layout.size(); ++i) {
      const DistributedTensor local = assemble({tensor.dtype, shape}, {replicas[i]}, {fetched[i]});
      expanded.push_back(
          expansions.gather(view::broadcast(local, tensor.shape), {layout[i]}, label).front());
    }
  }
  fetches.emit("gather");
  expansions.emit("expand");
  return addresses;
}

}  // namespace ipusim::elementwise
