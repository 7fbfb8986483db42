#include "codegen/ops/conv/operands.h"

#include <algorithm>

#include "codegen/layout/views.h"
#include "codegen/ops/conv/part.h"
#include "support/arithmetic.h"

namespace ipusim {
namespace {

using Numbers = std::vector<int64_t>;

DistributedTensor pad_ends(DistributedTensor tensor, const Shape& shape) {
  return view::pad(std::move(tensor), shape, Numbers(shape.size(), 0), Numbers(shape.size(), 1));
}

class OperandPreparer {
 public:
  OperandPreparer(Lowering& lowering, const ConvProblem& problem, const ConvPlan& plan)
      : lowering_(lowering),
        problem_(problem),
        plan_(plan),
        size_(device_size_of(problem.operands)) {}

  DistributedTensor input(ValueId x) {
    Shape shape{size(ConvProblem::kBatch), groups(), size(problem_.in_channels())};
    shape.insert(shape.end(), problem_.input_field.begin(), problem_.input_field.end());
    if (lowering_.is_free(x)) place(x, shape, shape, spread_input(shape));
    return pad_input(view::reshape(lowering_.tensor(x), shape));
  }

  DistributedTensor weights(ValueId w, const Layout& blocks) {
    Shape shape{groups(), size(problem_.out_channels()), size(problem_.in_channels())};
    shape.insert(shape.end(), problem_.sizes.data() + problem_.kernel(0),
                 problem_.sizes.data() + problem_.sizes.size());
    Shape padded = shape;
    padded[0] = padded_size(ConvProblem::kGroups);
    padded[1] = padded_size(problem_.out_channels());
    padded[2] = padded_size(problem_.in_channels());
    if (lowering_.is_free(w) && can_keep_padding(shape, padded)) {
      place(w, shape, padded, spread_weights(blocks, element_count(padded)));
    }
    return pad_ends(view::reshape(lowering_.tensor(w), shape), padded);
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

  /// Weights that are kept padded need no rearranging, but few channels to a group pad many times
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

  void add_on_emptiest_tiles(const std::vector<Piece>& chunks, Layout& layout) const {
    const std::vector<int32_t> tiles = lowering_.emptiest_tiles(std::ssize(chunks));
    for (size_t i = 0; i < chunks.size(); ++i) layout.push_back({tiles[i], {densified(chunks[i])}});
  }

  /// With channels innermost, as the parts want them.
  Layout spread_input(const Shape& shape) const {
    constexpr int64_t kSmallestChunkBytes = 512;
    const bool by_groups = plan_.method == ConvMethod::Depthwise;
    const int32_t inner = by_groups ? kGroupDim : kChannelDim;
    const int64_t wanted = by_groups ? plan_.grains[ConvProblem::kGroups] : plan_.amp.input_block;
    const int64_t block = shape[inner] % wanted == 0 ? wanted : shape[inner];
    Piece whole{.origin = Index(shape.size(), 0)};
    for (int32_t dim = 0; dim < std::ssize(shape); ++dim) {
      const int64_t step = dim == inner ? block : 1;
      whole.axes.push_back({dim, shape[dim] / step, step});
    }
    whole.axes.push_back({inner, block});
    assign_strides(whole);
    const int64_t chunks = ceil_div(whole.elements() * size_, kSmallestChunkBytes);
    Layout layout;
    add_on_emptiest_tiles(split(whole, std::min<int64_t>(chunks, lowering_.target().tiles)),
                          layout);
    return layout;
  }

  /// A block that one part alone wants stays on its tile, unless that fills the tile unduly. Others
  /// are cut up and spread. Many senders are no quicker than one, so the chunks need not be small.
  Layout spread_weights(const Layout& blocks, int64_t elements) const {
    constexpr int64_t kSmallestChunkBytes = 2048;
    const Target& target = lowering_.target();
    int64_t total = elements * size_;
    const int64_t chunk_bytes = std::max(kSmallestChunkBytes, ceil_div(total, target.tiles));
    std::vector<int64_t> loads(target.tiles);
    for (int32_t tile = 0; tile < target.tiles; ++tile) {
      total += loads[tile] = lowering_.persistent_bytes(tile);
    }
    const int64_t fair_load = total / target.tiles + target.tile_bytes / 64;
    const bool is_shared = plan_.parts() > std::ssize(blocks);

    Layout layout;
    std::vector<Piece> chunks;
    for (const Block& block : blocks) {
      const int64_t bytes = block.end_offset() * size_;
      if (!is_shared && loads[block.tile] + bytes <= fair_load) {
        loads[block.tile] += bytes;
        layout.push_back(block);
        continue;
      }
      const std::vector<Piece> parts = split(block.pieces[0], ceil_div(bytes, chunk_bytes));
      chunks.insert(chunks.end(), parts.begin(), parts.end());
    }
    add_on_emptiest_tiles(chunks, layout);
    return layout;
  }

  /// Negative padding cuts, so the tensor is padded generously and then sliced.
  DistributedTensor pad_input(DistributedTensor x) const {
    const prim::ConvParams& params = problem_.params;
    Shape padded = x.shape;
    padded[1] = padded_size(ConvProblem::kGroups);
    padded[2] = padded_size(problem_.in_channels());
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
  const ConvProblem& problem_;
  const ConvPlan& plan_;
  int64_t size_;
};

}  // namespace

PaddedOperands prepare_operands(Lowering& lowering, const ConvProblem& problem,
                                const ConvPlan& plan, const ConvValues& values,
                                const Layout& weight_blocks) {
  OperandPreparer preparer(lowering, problem, plan);
  return {preparer.input(values.x), preparer.weights(values.w, weight_blocks),
          preparer.bias(values.bias)};
}

}  // namespace ipusim
