// Lists of candidates, best first, and the vertices that make, merge and unpack them.
//
// An entry is a key and then a tag. The tag is (index + 1) * element bytes, plus a float's sign
// bit: with that the key gives back every bit of the element.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "codegen/ops/select/keys.h"
#include "codegen/ops/select/problem.h"
#include "support/arithmetic.h"

namespace ipusim::selection {

inline constexpr int kEntryBytes = 8;

/// Merges with results up to this long are not worth cutting between workers.
inline constexpr int64_t kLongestUncutMerge = 8;

/// One list for each of some rows.
struct Lists {
  int32_t tile = 0;
  Address address;
  int64_t rows = 0;
  int64_t length = 0;  ///< may be zero, and then there is no address
  int64_t stride = 0;  ///< from row to row, in entries
};

/// What is left of `length` entries when each `group` of them gives up all but `keep`.
inline int64_t length_after(int64_t length, int64_t group, int64_t keep) {
  return length / group * std::min(group, keep) + std::min(length % group, keep);
}

enum class Order : uint8_t { Largest, Smallest, ByIndex };

std::string to_string(Order order);

/// Compares keys. It holds the register that this takes.
class KeyOrder {
 public:
  KeyOrder(CodeletBuilder& b, const KeyFormat& format, Order order);

  /// Makes all NaNs one key.
  void level(Operand key) const;
  /// Loads what is compared of the entry at `base + delta`, levelled.
  void load(Operand key, Operand base, Operand delta) const;
  /// Sets `flag` if `x` is strictly better than `y`. Only the one that would have to be the larger
  /// need be levelled.
  void better(Operand flag, Operand x, Operand y) const;

  Operand top() const { return *top_; }

 private:
  CodeletBuilder& b_;
  Order order_;
  std::optional<Register> top_;
};

/// Cuts each row of `patch` into segments, and writes the best `keep` of each as a sorted run.
Vertex insertion_vertex(Program& program, const KeyFormat& format, Order order, const Patch& patch,
                        int64_t segment, int64_t keep, const Lists& out);

/// Merges the sorted runs that start at 0, 2 * run, 4 * run and so on in the lists of `left` with
/// those at the same places in `right`, and writes entries `skip` up to `keep` of each result.
struct Merge {
  Lists left;
  Lists right;
  int64_t run = 0;
  int64_t skip = 0;  ///< only with one run in each list
  int64_t keep = 0;
  bool left_is_earlier = true;  ///< all its indices are lower, which makes ties cheap

  int64_t result_length() const;
};

Vertex merge_vertex(Program& program, const KeyFormat& format, Order order, const Merge& merge,
                    const Lists& out);

/// Writes the values and the indices of all entries.
Vertex unpack_vertex(Program& program, const KeyFormat& format, const Lists& lists,
                     const Chosen& out);

/// Writes the median of each list, which is a whole row in rising order.
Vertex unpack_median_vertex(Program& program, const KeyFormat& format, const Lists& lists,
                            const Chosen& out);

}  // namespace ipusim::selection
