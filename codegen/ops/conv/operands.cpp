#include "codegen/ops/conv/operands.h"

#include <algorithm>
#include <iterator>

#include "codegen/layout/chunks.h"
#include "codegen/layout/views.h"
#include "support/arithmetic.h"

namespace ipusim {
namespace {

using Numbers = std::vector<int64_t>;

DistributedTensor pad_ends(DistributedTensor tensor, const Shape& shape) {
  return view::pad(std::move(tensor), shape, Numbers(shape.size(), 0), Numbers(shape.size(), 1));
}

/// For an operand whose parts' blocks are of no use as its place: with channels innermost.
std::vector<Piece> even_shares(const Target& target, const ConvProblem& problem, Side side) {
  const Shape shape = problem.operand_shape(side);
  const int32_t inner = side == kInputSide && shape[kChannelDim] == 1 ? kGroupDim : kChannelDim;
  const int64_t block = shape[inner] % kChannelBlock == 0 ? kChannelBlock : shape[inner];
  const int64_t bytes = element_count(shape) * device_size_of(problem.operands);
  return split(blocked_box(shape, inner, block), chunk_count(bytes, target.tiles));
}

class OperandPreparer {
 public:
  OperandPreparer(Lowering& lowering, ConvParts parts)
      : lowering_(lowering),
        parts_(parts),
        problem_(parts.front()->problem),
        plan_(parts.front()->plan),
        size_(device_size_of(problem_.operands)) {}

  DistributedTensor operand(Side side, ValueId value) {
    const Shape shape = problem_.operand_shape(side);
    Shape padded = shape;
    padded[0] = padded_size(side == kInputSide ? ConvProblem::kBatch : ConvProblem::kGroups);
    padded[1] = padded_size(side == kInputSide ? ConvProblem::kGroups : problem_.out_channels());
    padded[2] = padded_size(problem_.in_channels());
    if (lowering_.is_free(value)) {
      if (plan_.can_place_as_wanted(problem_, side) && can_keep_padding(shape, padded)) {
        place(value, shape, padded, spread_blocks(side, value, element_count(padded)));
      } else {
        place(value, shape, shape,
              lowering_.spread(even_shares(lowering_.target(), problem_, side)));
      }
    }
    DistributedTensor tensor = view::reshape(lowering_.tensor(value), shape);
    return side == kInputSide ? pad_input(std::move(tensor), padded)
                              : pad_ends(std::move(tensor), padded);
  }

  DistributedTensor bias(std::optional<ValueId> value) {
    const size_t outputs = problem_.out_channels();
    return pad_ends(value ? view::reshape(lowering_.tensor(*value), {groups(), size(outputs)})
                          : DistributedTensor{problem_.partials, {groups(), 0}},
                    {padded_size(ConvProblem::kGroups), padded_size(outputs)});
  }

 private:
  int64_t size(size_t loop) const { return problem_.sizes[loop]; }
  int64_t padded_size(size_t loop) const { return round_up(size(loop), plan_.grains[loop]); }
  int64_t groups() const { return size(ConvProblem::kGroups); }

  /// Operands that are kept padded need no rearranging, but few channels to a group pad many times
  /// over. Then the zeros are better made for each wave.
  bool can_keep_padding(const Shape& shape, const Shape& padded) const {
    const int64_t padding = element_count(padded) - element_count(shape);
    const Target& target = lowering_.target();
    return padding <= element_count(shape) ||
           padding * size_ / target.tiles <= target.tile_bytes / 64;
  }

  /// `layout` covers `padded`, of which the value is the corner `shape`.
  void place(ValueId value, const Shape& shape, const Shape& padded, const Layout& layout) {
    const DType dtype = problem_.operands;
    const DistributedTensor whole =
        assemble({dtype, padded}, layout,
                 allocate(lowering_.program(), dtype, layout, lowering_.label(value)));
    const DistributedTensor corner =
        view::slice(whole, shape, Numbers(shape.size(), 0), Numbers(shape.size(), 1));
    lowering_.place(value, view::reshape(corner, lowering_.graph().type(value).shape));
  }

  /// A chunk on a tile that wants it would have to be copied there, and would spoil a pair.
  static void keep_off_sharers(std::span<Block> chunks, const std::vector<size_t>& block_of_chunk,
                               const std::vector<size_t>& block_of_tile) {
    size_t other = chunks.size() / 2;
    for (size_t i = 0; i < chunks.size(); ++i) {
      if (block_of_tile[chunks[i].tile] != block_of_chunk[i]) continue;
      for (size_t tries = 0; tries < chunks.size(); ++tries) {
        other = (other + 1) % chunks.size();
        if (block_of_chunk[other] == block_of_chunk[i]) continue;
        if (block_of_tile[chunks[other].tile] == block_of_chunk[i]) continue;
        std::swap(chunks[i].tile, chunks[other].tile);
        break;
      }
    }
  }

  bool is_constant(ValueId value) const {
    const Graph& graph = lowering_.graph();
    while (graph.producer(value).is<prim::Reshape, prim::Transpose>()) {
      value = graph.producer(value).inputs[0];
    }
    return graph.producer(value).is<prim::Constant>();
  }

  /// A block that one part alone wants stays on its tile, unless that fills the tile unduly. Others
  /// are cut up and spread. Many senders are no quicker than one, so a constant's chunks need not
  /// be small. Other values may be worked on where they lie.
  Layout spread_blocks(Side side, ValueId value, int64_t elements) const {
    const int64_t smallest = is_constant(value) ? kSmallestChunkBytes * 4 : kSmallestChunkBytes / 2;
    const Target& target = lowering_.target();
    int64_t total = elements * size_;
    const auto all_sharers = find_sharers(parts_, side);
    // Each block gets as many chunks as there are tiles for it.
    const int64_t most_chunks = target.tiles / std::ssize(all_sharers);
    std::vector<int64_t> loads(target.tiles);
    for (int32_t tile = 0; tile < target.tiles; ++tile) {
      total += loads[tile] = lowering_.persistent_bytes(tile);
    }
    const int64_t fair_load = total / target.tiles + target.tile_bytes / 64;

    Layout layout;
    std::vector<Piece> chunks;
    std::vector<size_t> block_of_chunk;
    std::vector<size_t> block_of_tile(target.tiles, SIZE_MAX);
    for (const std::vector<size_t>& sharers : all_sharers) {
      for (const size_t part : sharers) block_of_tile[parts_[part]->tile] = sharers.front();
      Block block = parts_[sharers.front()]->operand(side, target);
      const int64_t bytes = block.end_offset() * size_;
      if (sharers.size() == 1 && loads[block.tile] + bytes <= fair_load) {
        loads[block.tile] += bytes;
        layout.push_back(std::move(block));
        continue;
      }
      const int64_t count = std::max<int64_t>(std::min(bytes / smallest, most_chunks), 1);
      const std::vector<Piece> parts = split(block.pieces[0], count);
      chunks.insert(chunks.end(), parts.begin(), parts.end());
      block_of_chunk.resize(chunks.size(), sharers.front());
    }
    std::ranges::move(lowering_.spread(chunks), std::back_inserter(layout));
    keep_off_sharers(std::span(layout).last(chunks.size()), block_of_chunk, block_of_tile);
    return layout;
  }

  /// Negative padding cuts, so the tensor is padded generously and then sliced.
  DistributedTensor pad_input(DistributedTensor x, Shape padded) const {
    const prim::ConvParams& params = problem_.params;
    Shape kept = padded;
    Numbers lower(padded.size(), 0);
    Numbers starts = lower;
    Numbers steps(padded.size(), 1);
    for (size_t axis = 0; axis < problem_.field_axes(); ++axis) {
      const size_t dim = 3 + axis;
      steps[dim] = params.input_dilations[axis];
      lower[dim] = std::max<int64_t>(params.pad_lower[axis], 0);
      starts[dim] = std::max<int64_t>(-params.pad_lower[axis], 0);
      const int64_t dilated = (x.shape[dim] - 1) * steps[dim] + 1;
      kept[dim] = params.pad_lower[axis] + dilated + std::max<int64_t>(params.pad_upper[axis], 0);
      padded[dim] = starts[dim] + kept[dim];
    }
    return view::slice(view::pad(std::move(x), padded, lower, steps), kept, starts,
                       Numbers(padded.size(), 1));
  }

  Lowering& lowering_;
  ConvParts parts_;
  const ConvProblem& problem_;
  const ConvPlan& plan_;
  int64_t size_;
};

}  // namespace

void find_lies(Lowering& lowering, const ConvValues& values, ConvProblem& problem) {
  for (const Side side : kSides) {
    const ValueId value = values.operands[side];
    const Shape shape = problem.operand_shape(side);
    Lie& lie = problem.lies[side];
    if (!lowering.is_free(value)) {
      lie = lie_of(lowering.program(), view::reshape(lowering.tensor(value), shape));
      continue;
    }
    lie = free_lie(even_shares(lowering.target(), problem, side).back(), element_count(shape));
  }
}

PaddedOperands prepare_operands(Lowering& lowering, const ConvValues& values, ConvParts parts) {
  OperandPreparer preparer(lowering, parts);
  PaddedOperands operands;
  for (const Side side : kSides)
    operands.sides[side] = preparer.operand(side, values.operands[side]);
  operands.bias = preparer.bias(values.bias);
  return operands;
}

}  // namespace ipusim
