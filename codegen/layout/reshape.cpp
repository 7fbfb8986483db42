// A reshape flattens each piece to one dimension, then cuts it wherever a new dimension carries.
#include <algorithm>

#include "codegen/layout/overlap.h"
#include "codegen/layout/views.h"

namespace ipusim::view {
namespace {

/// A piece whose outer dimensions are settled. `rest` is what remains, still flat.
struct Unfolding {
  Piece piece;
  Line rest;
};

class Unfolder {
 public:
  Unfolder(const Shape& shape, std::vector<Piece>& result)
      : strides_(row_major_strides(shape)), result_(result) {}

  /// Settles dimension `dim` and all after it.
  void unfold(Unfolding state, size_t dim) {
    if (dim == strides_.size()) {
      result_.push_back(std::move(state.piece));
      return;
    }
    const int64_t row = strides_[dim];
    auto& axes = state.rest.axes;
    while (!axes.empty() && (axes[0].count == 1 || axes[0].step % row == 0)) {
      if (axes[0].count > 1) {
        state.piece.axes.push_back(
            {static_cast<int32_t>(dim), axes[0].count, axes[0].step / row, axes[0].stride});
      }
      axes.erase(axes.begin());
    }
    if (state.rest.origin % row + reach(state.rest, 0) < row) {
      state.piece.origin[dim] = state.rest.origin / row;
      state.rest.origin %= row;
      unfold(std::move(state), dim + 1);
    } else {
      cut_at_rows(state, dim);
    }
  }

 private:
  static int64_t reach(const Line& line, size_t first_axis) {
    int64_t result = 0;
    for (size_t i = first_axis; i < line.axes.size(); ++i) {
      result += (line.axes[i].count - 1) * line.axes[i].step;
    }
    return result;
  }

  /// Cuts the outermost remaining axis, which crosses from one row into the next.
  void cut_at_rows(const Unfolding& state, size_t dim) {
    const int64_t row = strides_[dim];
    const Axis outer = state.rest.axes[0];
    const int64_t inner_reach = reach(state.rest, 1);
    for (int64_t trip = 0; trip < outer.count;) {
      Unfolding part = state;
      part.rest.origin += trip * outer.step;
      part.piece.offset += trip * outer.stride;
      const int64_t room = row - 1 - part.rest.origin % row - inner_reach;
      const int64_t left = outer.count - trip;
      const int64_t count = std::min(left, room < 0 ? 1 : room / outer.step + 1);
      part.rest.axes[0].count = count;
      // Once trips fill a row exactly, the rows that follow look the same.
      const int64_t rows = room >= 0 && count * outer.step == row ? left / count : 1;
      if (rows > 1) {
        part.rest.axes.insert(part.rest.axes.begin(), {0, rows, row, count * outer.stride});
      }
      unfold(std::move(part), dim);
      trip += rows * count;
    }
  }

  std::vector<int64_t> strides_;
  std::vector<Piece>& result_;
};

}  // namespace

DistributedTensor reshape(const DistributedTensor& tensor, const Shape& shape) {
  if (shape == tensor.shape) return tensor;
  DistributedTensor result{tensor.dtype, shape};
  if (tensor.pieces.empty()) return result;
  const std::vector<int64_t> strides = row_major_strides(tensor.shape);
  Unfolder unfolder(shape, result.pieces);
  for (const Piece& piece : tensor.pieces) {
    Piece flat{.origin = {0}};
    for (size_t dim = 0; dim < strides.size(); ++dim) {
      flat.origin[0] += piece.origin[dim] * strides[dim];
    }
    for (const Axis& axis : piece.axes) {
      flat.axes.push_back({0, axis.count, axis.step * strides[axis.dim], axis.stride});
    }
    unfolder.unfold({{piece.variable, piece.offset, Index(shape.size(), 0)}, Line::of(flat, 0)}, 0);
  }
  return result;
}

}  // namespace ipusim::view
