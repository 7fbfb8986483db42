// A codelet's outer loops. Workers take equal, consecutive shares of the items of a loop nest.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "codegen/codelets/builder.h"
#include "codegen/program/loops.h"
#include "codegen/program/program.h"

namespace ipusim {

/// As few loops as give the same items, innermost first. Their order is free, so that is the
/// longest.
Loops walking_order(Loops loops);

/// Slots, as counted while the code was written, with each inner loop's body taken once.
struct WalkTiming {
  int64_t entry = 0;
  int64_t item = 0;
  int64_t carry = 0;  ///< to move on in one more loop

  /// Of a vertex over these loops, where inner loops add `more_slots` to each item.
  int64_t cycles(const Target& target, const Loops& loops, int64_t more_slots) const;
};

class ItemWalk {
 public:
  /// The walk's state starts at `first_field`.
  ItemWalk(CodeletBuilder& builder, int first_field, int loops);

  Operand input() const { return input_; }
  Operand output() const { return output_; }

  /// Emits the rest of the codelet. Only `read` may use `input()`.
  WalkTiming emit(const std::function<void()>& read, const std::function<void()>& write);

 private:
  int loop_field(int loop, int field) const;

  CodeletBuilder& b_;
  int first_field_;
  int loops_;
  Register left_;
  Register input_;
  Register output_;
  std::vector<Register> trips_;
};

/// Appends a walk's state. `loops` are in walking order, with strides in bytes, and an item's own
/// code moves the output on by `written` bytes.
void add_walk(const Target& target, StateWord input, StateWord output, const Loops& loops,
              int64_t written, std::vector<StateWord>& state);

}  // namespace ipusim
