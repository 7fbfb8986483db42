#include "codegen/codelets/amp_pipeline.h"

#include "support/arithmetic.h"

namespace ipusim {
namespace {

// The fields of the stride register. Selecting none steps to the next word.
enum StrideField : int { kNextWord = 0, kSourceJump = 1, kInputJump = 2, kResultJump = 3 };

int words_of(int elements, DType dtype) { return elements * device_size_of(dtype) / 8; }

}  // namespace

struct AmpPipeline::Buffers {
  Operand loaded;  ///< a quad: what p0 gives, then p1
  Operand input;
  Operand source;
  Operand results;  ///< a quad, whose pairs take turns

  Operand result(int word) const { return word % 2 == 0 ? results.low() : results.high(); }
};

AmpPipeline::AmpPipeline(const AmpVariant& variant, int workers, AmpStart start)
    : form_(*variant.form),
      adds_to_zeros_(start == AmpStart::Zeros),
      words_(words_of(form_.outputs, form_.partials)),
      issues_per_input_(form_.phases / kInputWords),
      issues_per_partial_(form_.phases / words_),
      // Only p0 can be loaded alone beside a store, so it is the busier stream.
      input_is_p0_(issues_per_input_ < issues_per_partial_),
      input_step_(workers * words_of(variant.input_block, form_.operands)),
      result_step_(workers * words_of(variant.output_block, form_.partials)),
      source_step_(start == AmpStart::Partials ? result_step_ : 0) {
  for (int slot = -1; slot < first_storing_slot(); ++slot) {
    const Traffic words = traffic(slot);
    if ((words.source == kNone) != (words.input == kNone)) packing_slot_ = slot + 1;
  }
}

AmpPipeline::Traffic AmpPipeline::traffic(int slot) const {
  const auto word = [](int issue, int issues_per_word) {
    return issue >= 0 && issue % issues_per_word == 0 ? issue / issues_per_word : kNone;
  };
  // Stores lag by two slots. A load and a store that share an instruction are then an odd number
  // of words apart, in different banks of an interleaved pair.
  return {word(slot + 1, issues_per_partial_), word(slot + 1 - form_.phases, issues_per_input_),
          word(slot - first_storing_slot(), issues_per_partial_)};
}

AmpPipeline::Traffic AmpPipeline::words_before(int slot) const {
  return {static_cast<int>(ceil_div(slot + 1, issues_per_partial_)),
          static_cast<int>(ceil_div(slot + 1 - form_.phases, issues_per_input_))};
}

uint32_t AmpPipeline::strides() const {
  return pack_strides(
      {source_step_ - words_ + 1, input_step_ - kInputWords + 1, result_step_ - words_ + 1});
}

Operation AmpPipeline::issue(int slot, const Buffers& buffers) const {
  const auto lane = [&](Operand pair) { return slot % 2 == 0 ? pair.low() : pair.high(); };
  const Operand inputs = slot < form_.phases ? kAuxZeroPair : buffers.input;
  const Operand result = buffers.result(slot / issues_per_partial_);
  const Operand source = adds_to_zeros_ ? kAuxZeroPair : buffers.source;
  const bool half_words = form_.partials == DType::F16 && issues_per_partial_ == 2;
  return {form_.mnemonic,
          {half_words ? lane(result) : result, issues_per_input_ == 2 ? lane(inputs) : inputs,
           half_words ? lane(source) : source, slot % form_.phases}};
}

Operation AmpPipeline::move(Traffic words, const Buffers& buffers, const Pointers& pointers) const {
  int select = 0;
  int shift = 0;
  int loads = 0;
  const auto add = [&](int word, int words_per_round, StrideField jump) {
    if (word == kNone) return;
    select |= (word % words_per_round == words_per_round - 1 ? jump : kNextWord) << shift;
    shift += 2;
    loads += jump == kResultJump ? 0 : 1;
  };
  if (input_is_p0_) add(words.input, kInputWords, kInputJump);
  add(words.source, words_, kSourceJump);
  if (!input_is_p0_) add(words.input, kInputWords, kInputJump);
  add(words.result, words_, kResultJump);

  const Operand packed = pointers.packed;
  const Operand strides = pointers.strides;
  const Operand loaded = buffers.loaded;
  if (words.result == kNone) {
    if (loads == 0) return {"nop", {}};
    return {"ld2x64pace", {loaded.low(), loaded.high(), packed, strides, select}};
  }
  const Operand result = buffers.result(words.result);
  if (loads == 0) return {"st64pace", {result, packed, strides, select}};
  if (loads == 1) return {"ldst64pace", {loaded.low(), result, packed, strides, select}};
  return {"ld2xst64pace", {loaded, result, packed, strides, select}};
}

void AmpPipeline::emit(CodeletBuilder& b, const Pointers& pointers) const {
  const Register loaded = b.aux_quad();
  const Register results = b.aux_quad();
  const Buffers buffers{loaded, input_is_p0_ ? loaded.low() : loaded.high(),
                        input_is_p0_ ? loaded.high() : loaded.low(), results};
  const Operand input = pointers.packed.high();
  b.emit("add", input, kVertexBase, pointers.input_offset_ahead);
  b.emit("tapack", pointers.packed, input_is_p0_ ? input : pointers.source_ahead,
         input_is_p0_ ? pointers.source_ahead : input, pointers.results);
  for (int slot = -1; slot < packing_slot_; ++slot) {
    const Traffic words = traffic(slot);
    if (slot >= 0) b.emit(issue(slot, buffers));
    if (words.source != kNone) {
      b.emit("ld64", buffers.source, pointers.source, kZero, source_offset(words.source));
    }
    if (words.input != kNone) {
      b.emit("ld64", buffers.input, kVertexBase, pointers.input_offset, input_offset(words.input));
    }
  }
  const auto emit_slots = [&](int begin, int end) {
    for (int slot = begin; slot < end; ++slot) {
      b.bundle(move(traffic(slot), buffers, pointers), issue(slot, buffers));
    }
  };
  const int steady = first_storing_slot();
  emit_slots(packing_slot_, steady);
  b.repeat(pointers.trips, [&] { emit_slots(steady, steady + form_.phases); });
  for (int slot = steady; slot < steady + form_.phases; ++slot) {
    const Traffic store{.result = traffic(slot).result};
    if (slot < 3 * form_.phases) {
      b.bundle(move(store, buffers, pointers), issue(slot, buffers));
    } else if (store.result != kNone) {
      b.emit(move(store, buffers, pointers));
    }
  }
}

int AmpPipeline::overhead_slots() const {
  int slots = 3 + (first_storing_slot() + 1);  // add, tapack and rpt, then the fill
  for (int slot = -1; slot < packing_slot_; ++slot) {
    if (traffic(slot).source != kNone && traffic(slot).input != kNone) ++slots;
  }
  return slots;
}

}  // namespace ipusim
