// Sets of elements, which a graph numbers through all its variables, each in row-major order.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace ipusim {
struct DistributedTensor;
}  // namespace ipusim

namespace ipusim::poplar {

struct ElementRange {
  int64_t begin = 0;
  int64_t end = 0;
};

/// Ascending, and with gaps between them.
using Elements = std::vector<ElementRange>;

/// Of a tensor whose offsets are the numbers of elements.
Elements elements_of(const DistributedTensor& numbers);

/// Gives some elements a number, such as that of a tile.
class ElementMap {
 public:
  struct Run {
    ElementRange range;
    int32_t value = 0;
  };

  /// Replaces what they had.
  void assign(const Elements& elements, int32_t value);

  /// The first of these elements that has a number, with those after it that have the same.
  std::optional<Run> first_in(ElementRange range) const;
  std::optional<Run> first_in(const Elements& elements) const;

 private:
  void assign(ElementRange range, int32_t value);

  std::map<int64_t, Run> runs_;  ///< by their ends
};

/// What some work touches.
struct Access {
  Elements reads;
  Elements writes;
};

/// Work that happens at the same time, each part with a number.
class Simultaneous {
 public:
  /// An element that keeps `access` from joining, and the part that has it.
  std::optional<ElementMap::Run> conflict(const Access& access) const;
  void add(const Access& access, int32_t part = 0);

 private:
  ElementMap reads_;
  ElementMap writes_;
};

}  // namespace ipusim::poplar
