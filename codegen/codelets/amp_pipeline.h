#pragma once

#include "codegen/codelets/amp.h"
#include "codegen/codelets/builder.h"

namespace ipusim {

/// The worker's side of the AMP codelet: one pass over its pixels with one block of weights.
///
/// Worker w takes pixels w, w + workers and so on, so what it reads too far lies past everyone's
/// data. Round r feeds the partials of pixel r, multiplies pixel r - 1 and yields pixel r - 2.
/// Each slot issues one phase, loads the next slot's operands and stores an earlier result.
class AmpPipeline {
 public:
  /// Pointers of a pass. Those "ahead" are `*_lead()` bytes further on.
  struct Pointers {
    Operand input_offset;  ///< from m13
    Operand input_offset_ahead;
    Operand source;  ///< the partials to add to
    Operand source_ahead;
    Operand results;
    Operand strides;
    Operand trips;   ///< the worker's pixels, less one
    Operand packed;  ///< a scratch pair
  };

  AmpPipeline(const AmpVariant& variant, int workers, AmpStart start);

  int input_lead() const { return 8 * input_offset(words_before(packing_slot_).input); }
  int source_lead() const { return 8 * source_offset(words_before(packing_slot_).source); }
  /// What the `strides` register must hold.
  uint32_t strides() const;

  void emit(CodeletBuilder& b, const Pointers& pointers) const;

  /// The slots of a pass besides `phases` for each pixel.
  int overhead_slots() const;

 private:
  static constexpr int kNone = -1;
  static constexpr int kInputWords = 4;  ///< of a round

  /// The 64-bit words that a slot moves, counted along each stream.
  struct Traffic {
    int source = kNone;
    int input = kNone;
    int result = kNone;
  };
  struct Buffers;

  Traffic traffic(int slot) const;
  Traffic words_before(int slot) const;
  int first_storing_slot() const { return 2 * form_.phases + 2; }
  int input_offset(int word) const { return word / kInputWords * input_step_ + word % kInputWords; }
  int source_offset(int word) const { return word / words_ * source_step_ + word % words_; }
  Operation issue(int slot, const Buffers& buffers) const;
  Operation move(Traffic words, const Buffers& buffers, const Pointers& pointers) const;

  const AmpInstruction& form_;
  bool adds_to_zeros_;
  int words_;  ///< of partials in a round
  int issues_per_input_;
  int issues_per_partial_;
  bool input_is_p0_;
  int input_step_;  ///< in words, from one of a worker's pixels to its next
  int result_step_;
  int source_step_;
  int packing_slot_ = -1;  ///< from here on, one `pace` instruction does each slot's traffic
};

}  // namespace ipusim
