// Integer keys, whose signed order is the order of the elements.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "codegen/codelets/builder.h"
#include "support/dtype.h"

namespace ipusim::selection {

inline constexpr uint32_t kLowestKey = 0x8000'0000;
inline constexpr uint32_t kHighestKey = 0x7FFF'FFFF;

/// A float's key is `bias` plus or minus its magnitude, so both zeros have the same one. The bias
/// makes -inf the lowest key: negative NaNs wrap around to the top, beside the positive ones.
/// An f16 counts as the top half of a word.
struct KeyFormat {
  explicit KeyFormat(DType type);

  /// The key of a negative float is this minus its bits.
  uint32_t mirror() const { return bias + kLowestKey; }

  DType dtype;
  bool is_float;
  int element_bytes;
  int element_shift;  ///< log2 of element_bytes
  uint32_t bias;
  uint32_t top;  ///< all keys from this one up are equal: the NaNs, or the largest integer
};

/// Loads the element at `base + delta` into the top of `x`, and moves `delta` on by `step`
/// elements.
void load_element(CodeletBuilder& b, int element_bytes, Operand x, Operand base, Operand delta,
                  int step = 1);

/// Turns elements into keys. It holds the registers that this takes.
class KeyMaker {
 public:
  KeyMaker(CodeletBuilder& b, const KeyFormat& format);

  /// From now on the results are distances from the key in `origin`.
  void measure_from(Operand origin) const;

  /// Emits `then(negative)` once for each sign that needs its own code, after the key of `x` has
  /// been put in `key`. `then` must not fall through, except for the last: `negative` is false.
  void by_sign(Operand key, Operand x, const std::function<void(bool negative)>& then) const;

  /// Replaces `x` by its key. `if_negative` is emitted for the floats whose sign bit is set.
  void convert(Operand x, const std::function<void()>& if_negative = [] {}) const;

 private:
  CodeletBuilder& b_;
  Register bias_;
  std::optional<Register> mirror_;
};

}  // namespace ipusim::selection
