#pragma once

#include <random>
#include <stdexcept>
#include <vector>

#include "codegen/layout/piece.h"

namespace ipusim::test {

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
  }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  template <typename List>
  void shuffle(List& list) {
    for (int64_t i = std::ssize(list) - 1; i > 0; --i) std::swap(list[i], list[between(0, i)]);
  }

 private:
  std::mt19937 random_;
};

inline Shape random_shape(Dice& dice) {
  Shape shape(dice.between(1, 3));
  for (int64_t& size : shape) size = dice.pick({1, 2, 3, 5, 6, 8, 12, 16, 18});
  return shape;
}

/// Factored, in any order of axes, and cut into pieces. Piece i is variable i.
inline DistributedTensor random_tensor(Dice& dice, const Shape& shape, DType dtype = DType::F32) {
  Piece whole{.origin = Index(shape.size(), 0)};
  for (int32_t dim = 0; dim < std::ssize(shape); ++dim) {
    const int64_t factor = dice.pick({1, 2, 3, 4, 8});
    const int64_t block = shape[dim] % factor == 0 ? factor : 1;
    whole.axes.push_back({dim, shape[dim] / block, block});
    whole.axes.push_back({dim, block});
  }
  dice.shuffle(whole.axes);
  assign_strides(whole);
  DistributedTensor tensor{dtype, shape};
  for (Piece piece : split(whole, dice.between(1, 9))) {
    dice.shuffle(piece.axes);
    assign_strides(piece, dice.between(0, 3));
    piece.variable = static_cast<VariableId>(tensor.pieces.size());
    tensor.pieces.push_back(piece);
  }
  return tensor;
}

inline constexpr int64_t kZeroPlace = -1;

inline int64_t place(VariableId variable, int64_t offset) {
  return variable == kNoVariable ? kZeroPlace : (int64_t{variable} << 32) + offset;
}

/// Where each element lies, in row-major order. Throws unless each is in exactly one piece.
inline std::vector<int64_t> places_of(const DistributedTensor& tensor) {
  constexpr int64_t kNowhere = -2;
  const std::vector<int64_t> strides = row_major_strides(tensor.shape);
  std::vector<int64_t> places(element_count(tensor.shape), kNowhere);
  size_t found = 0;
  for (const Piece& piece : tensor.pieces) {
    for (int64_t trip = 0; trip < piece.elements(); ++trip, ++found) {
      Index index = piece.origin;
      int64_t offset = piece.offset;
      int64_t rest = trip;
      for (const Axis& axis : piece.axes) {
        index[axis.dim] += rest % axis.count * axis.step;
        offset += rest % axis.count * axis.stride;
        rest /= axis.count;
      }
      int64_t flat = 0;
      for (size_t dim = 0; dim < index.size(); ++dim) {
        if (index[dim] < 0 || index[dim] >= tensor.shape[dim]) throw std::out_of_range("outside");
        flat += index[dim] * strides[dim];
      }
      if (places[flat] != kNowhere) throw std::logic_error("an element is in two pieces");
      places[flat] = place(piece.variable, offset);
    }
  }
  if (found != places.size()) throw std::logic_error("an element is in no piece");
  return places;
}

}  // namespace ipusim::test
