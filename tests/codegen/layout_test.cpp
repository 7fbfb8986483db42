// Views and overlaps against plain arrays that list where each element lies.
#include <algorithm>
#include <numeric>
#include <random>

#include "codegen/layout/overlap.h"
#include "codegen/layout/piece_index.h"
#include "codegen/layout/views.h"
#include "tests/catch.h"
#include "tests/codegen/random_layout.h"

namespace ipusim::test {
namespace {

using Numbers = std::vector<int64_t>;

/// The model of a view: element i of the result is element `source(index of i)` of `places`.
template <typename Source>
Numbers remap(const Numbers& places, const Shape& from, const Shape& to, const Source& source) {
  const Numbers from_strides = row_major_strides(from);
  const Numbers to_strides = row_major_strides(to);
  Numbers result;
  for (int64_t flat = 0; flat < element_count(to); ++flat) {
    Numbers index(to.size());
    for (size_t dim = 0; dim < to.size(); ++dim) index[dim] = flat / to_strides[dim] % to[dim];
    const bool exists = source(index);
    const int64_t at = std::inner_product(index.begin(), index.end(), from_strides.begin(), 0L);
    result.push_back(exists ? places[at] : kZeroPlace);
  }
  return result;
}

struct Viewed {
  DistributedTensor tensor;
  Numbers places;

  void transpose(Dice& dice) {
    std::vector<int> permutation(tensor.shape.size());
    std::iota(permutation.begin(), permutation.end(), 0);
    dice.shuffle(permutation);
    apply(view::transpose(tensor, permutation), [&](Numbers& index) {
      const Numbers old = index;
      for (size_t i = 0; i < old.size(); ++i) index[permutation[i]] = old[i];
      return true;
    });
  }

  void slice(Dice& dice) {
    Shape shape;
    Numbers starts;
    Numbers steps;
    for (const int64_t size : tensor.shape) {
      const int64_t step = dice.pick({1, 1, 1, 2, 3, -1, -2});
      const int64_t skipped = dice.between(0, size / 3);
      starts.push_back(step > 0 ? skipped : size - 1 - skipped);
      steps.push_back(step);
      shape.push_back((size - skipped - 1) / std::abs(step) + 1);
    }
    apply(view::slice(tensor, shape, starts, steps), [&](Numbers& index) {
      for (size_t i = 0; i < index.size(); ++i) index[i] = starts[i] + index[i] * steps[i];
      return true;
    });
  }

  void pad(Dice& dice) {
    Shape shape;
    Numbers lower;
    Numbers steps;
    for (const int64_t size : tensor.shape) {
      lower.push_back(dice.between(0, 2));
      steps.push_back(dice.pick({1, 1, 1, 2, 3}));
      shape.push_back(lower.back() + (size - 1) * steps.back() + 1 + dice.between(0, 1));
    }
    if (element_count(shape) > 20000) return;
    apply(view::pad(tensor, shape, lower, steps), [&](Numbers& index) {
      bool exists = true;
      for (size_t i = 0; i < index.size(); ++i) {
        const int64_t shifted = index[i] - lower[i];
        index[i] = shifted / steps[i];
        exists = exists && shifted >= 0 && shifted % steps[i] == 0 && index[i] < tensor.shape[i];
      }
      return exists;
    });
  }

  void reshape(Dice& dice) {
    Shape shape(dice.between(1, 4), 1);
    int64_t rest = element_count(tensor.shape);
    for (int64_t factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor)
        shape[dice.between(0, std::ssize(shape) - 1)] *= factor;
    }
    tensor = view::reshape(tensor, shape);
  }

  template <typename Source>
  void apply(DistributedTensor result, const Source& source) {
    places = remap(places, tensor.shape, result.shape, source);
    tensor = std::move(result);
  }
};

TEST_CASE("chains of views name the elements that they should") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Viewed viewed{random_tensor(dice, random_shape(dice))};
    viewed.places = places_of(viewed.tensor);
    for (int step = 0; step < 4; ++step) {
      (viewed.*
       dice.pick({&Viewed::transpose, &Viewed::slice, &Viewed::pad, &Viewed::reshape}))(dice);
      REQUIRE(places_of(viewed.tensor) == viewed.places);
    }
  }
}

TEST_CASE("overlaps move each element of one layout to its place in another, once") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const Shape shape = random_shape(dice);
    const DistributedTensor from = random_tensor(dice, shape);
    const DistributedTensor to = random_tensor(dice, shape);
    std::vector<std::pair<int64_t, int64_t>> moved;
    const PieceIndex index(from.pieces, shape.size());
    for (const Piece& wanted : to.pieces) {
      for (const uint32_t near : index.near(wanted)) {
        std::vector<Overlap> overlaps;
        intersect(from.pieces[near], wanted, overlaps);
        for (const Overlap& overlap : overlaps) {
          for (int64_t trip = 0; trip < overlap.elements(); ++trip) {
            auto& [source, destination] =
                moved.emplace_back(place(from.pieces[near].variable, overlap.from),
                                   place(wanted.variable, overlap.to));
            int64_t rest = trip;
            for (const CopyLoop& loop : overlap.loops) {
              source += rest % loop.count * loop.from_stride;
              destination += rest % loop.count * loop.to_stride;
              rest /= loop.count;
            }
          }
        }
      }
    }
    std::vector<std::pair<int64_t, int64_t>> expected;
    const Numbers destinations = places_of(to);
    for (const int64_t source : places_of(from))
      expected.emplace_back(source, destinations[expected.size()]);
    std::sort(moved.begin(), moved.end());
    std::sort(expected.begin(), expected.end());
    REQUIRE(moved == expected);
  }
}

TEST_CASE("a flat range is a few boxes, whatever its length") {
  const Shape shape{1000, 1000, 1000};
  CHECK(flat_range(shape, 1234567, 987654321).size() == 5);
  const DistributedTensor flat{DType::F32, {1000000000}, {box({1234567}, {900000000})}};
  CHECK(view::reshape(flat, shape).pieces.size() <= 5);
}

}  // namespace
}  // namespace ipusim::test
