#include "codegen/ops/conv/expansion.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace ipusim {
namespace {

/// Moves the dimension that is innermost at the source to the inside, in the source's blocks.
/// A field axis stays whole: windows slide along it, so it needs one stride throughout.
void nest_like(const Lie& lie, Piece& piece) {
  const auto inner = std::ranges::find(piece.axes, inner_dim(lie), &Axis::dim);
  if (lie.axes.empty() || inner == piece.axes.end()) return;
  Axis moved = *inner;
  const int64_t block = lie.axes.back().count;
  if (moved.dim <= kChannelDim && block % 8 == 0 && moved.count % block == 0 &&
      piece.origin[moved.dim] % block == 0) {
    *inner = {moved.dim, moved.count / block, moved.step * block};
    moved.count = block;
  } else {
    piece.axes.erase(inner);
  }
  piece.axes.push_back(moved);
}

}  // namespace

Expansion plan_expansion(const ConvProblem& problem, Side side, const ConvDims& origin,
                         const ConvDims& extents, const Piece& wanted) {
  const prim::ConvParams& params = problem.params;
  const size_t axes = problem.field_axes();
  const bool is_input = side == kInputSide;
  const Index last = wanted.last();
  Index counts;
  for (size_t dim = 0; dim < last.size(); ++dim)
    counts.push_back(last[dim] - wanted.origin[dim] + 1);
  Shape terms(extents.data() + problem.kernel(0), extents.data() + extents.size());
  terms.push_back(extents[problem.in_channels()]);
  const std::vector<int64_t> term_steps = row_major_strides(terms);
  const int64_t begin = wanted.origin[kChannelDim];
  const int64_t end = std::min(last[kChannelDim] + 1, element_count(terms));

  Expansion expansion;
  int64_t offset = 0;
  for (const Piece& taps : flat_range(terms, begin, end)) {
    const Index last_tap = taps.last();
    const auto count = [&](size_t index) { return last_tap[index] - taps.origin[index] + 1; };
    Piece received{.origin = {wanted.origin[0], wanted.origin[1],
                              origin[problem.in_channels()] + taps.origin[axes]},
                   .axes = {{0, counts[0]}, {1, counts[1]}, {kChannelDim, count(axes)}}};
    ConvDims box_extents = extents;
    for (size_t axis = 0; axis < axes; ++axis) {
      const int32_t dim = field_dim(axis);
      const int64_t tap = origin[problem.kernel(axis)] + taps.origin[axis];
      if (!is_input) {
        received.origin.push_back(tap);
        received.axes.push_back({dim, count(axis)});
        continue;
      }
      box_extents[problem.field(axis)] = counts[dim];
      box_extents[problem.kernel(axis)] = count(axis);
      const InputSpan span = problem.input_span(axis, box_extents);
      received.origin.push_back(wanted.origin[dim] * params.strides[axis] +
                                tap * params.dilations[axis]);
      received.axes.push_back({dim, span.length, span.step});
    }
    nest_like(problem.lies[side], received);
    assign_strides(received, offset);
    offset = round_up(received.end_offset(), 4);

    Piece matrix{.offset = received.offset, .origin = wanted.origin};
    matrix.origin[kChannelDim] = begin + taps.offset;
    for (const Axis& held : received.axes) {
      if (held.dim <= kChannelDim) {
        matrix.axes.push_back(held);
        continue;
      }
      const size_t axis = held.dim - field_dim(0);
      const int64_t dilation = is_input ? params.dilations[axis] : 1;
      matrix.axes.push_back(
          {kChannelDim, count(axis), term_steps[axis], dilation / held.step * held.stride});
      if (is_input) {
        matrix.axes.push_back(
            {held.dim, counts[held.dim], 1, params.strides[axis] / held.step * held.stride});
      }
    }
    expansion.received.push_back(std::move(received));
    expansion.matrix.push_back(std::move(matrix));
  }
  if (end <= last[kChannelDim]) {
    Index first = wanted.origin;
    first[kChannelDim] = end;
    counts[kChannelDim] = last[kChannelDim] + 1 - end;
    expansion.zeros.push_back(box(first, counts));
  }
  return expansion;
}

}  // namespace ipusim
