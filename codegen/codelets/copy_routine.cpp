#include "codegen/codelets/copy_routine.h"

#include <fmt/core.h>

#include <array>
#include <optional>
#include <vector>

#include "codegen/codelets/builder.h"

namespace ipusim {
namespace {

/// Holds the task's offset in the state, from one routine to the next.
constexpr int kTaskRegister = 11;

struct UnitTraits {
  const char* name;
  int store_bytes;
  int gaps;
  int slots;  ///< of a trip that loads
};

const UnitTraits& traits(CopyUnit unit) {
  static constexpr std::array<UnitTraits, 7> kTraits{{{"64", 8, 0, 2},
                                                      {"32", 4, 0, 2},
                                                      {"16x2", 4, 1, 4},
                                                      {"16lo", 4, 0, 4},
                                                      {"16hi", 4, 0, 4},
                                                      {"16x4x2", 8, 2, 7},
                                                      {"32x2x2", 8, 2, 5}}};
  return kTraits[static_cast<size_t>(unit)];
}

void go_to_routine(CodeletBuilder& b, Operand task, Operand scratch) {
  b.load_field(scratch, 0, task);
  b.emit("br", scratch);
}

/// Whether there are registers enough to keep the jumps of the second loop.
bool keeps_jumps(const CopyRoutine& routine) { return routine.gaps() == 0; }

class CopyEmitter {
 public:
  explicit CopyEmitter(CopyRoutine routine) : routine_(routine) {}

  Codelet emit() {
    b_.load_field(to_, 1, task_);
    if (loads()) b_.load_field(from_, 2, task_);
    for (int gap = 0; gap < routine_.gaps(); ++gap) gaps_.push_back(field(gap));
    if (routine_.unit == CopyUnit::TransposedHalves) {
      // Two rows on, as a count of words.
      gaps_.push_back(b_.main());
      b_.emit("shrs", gaps_.back(), gaps_[0], 1);
    }
    const int first = routine_.first_field_of(0);
    count_ = field(first);
    if (!routine_.is_dense) {
      if (streams()) from_stride_ = field(first + 1);
      to_stride_ = field(first + 2);
    }
    if (routine_.depth > 1 && keeps_jumps(routine_)) {
      if (loads()) from_jump_ = field(routine_.first_field_of(1) + 1);
      to_jump_ = field(routine_.first_field_of(1) + 2);
    }
    emit_loop(routine_.depth - 1);
    b_.emit("add", task_, task_, routine_.words() * 4);
    go_to_routine(b_, task_, to_);
    return b_.finish();
  }

 private:
  using Optional = std::optional<Register>;

  bool loads() const { return routine_.load_bytes > 0; }
  bool streams() const { return loads() && !routine_.loads_once; }
  Operand from_stride() const { return from_stride_ ? Operand(*from_stride_) : streams() ? 1 : 0; }
  Operand to_stride() const { return to_stride_ ? Operand(*to_stride_) : 1; }

  Register field(int index) {
    Register result = b_.main();
    const int first = routine_.address_words() * (routine_.is_wide ? 1 : 2);
    b_.emit(routine_.is_wide ? "ld32" : "lds16", result, kVertexBase, task_, first + index);
    return result;
  }

  void emit_loop(int level) {
    if (level == 0) {
      emit_row();
      return;
    }
    const int first = routine_.first_field_of(level);
    const Register trips_left = field(first);
    const Label top = b_.here();
    emit_loop(level - 1);
    const auto jump = [&](Operand pointer, const Optional& kept, int index) {
      if (level == 1 && kept) {
        b_.emit("add", pointer, pointer, *kept);
      } else {
        b_.emit("add", pointer, pointer, field(index));
      }
    };
    if (loads()) jump(from_, from_jump_, first + 1);
    jump(to_, to_jump_, first + 2);
    b_.emit("brnzdec", trips_left, top);
  }

  void emit_row() {
    if (routine_.lag > 0) {
      emit_paced_row();
      return;
    }
    const Register data = b_.aux_pair();
    if (routine_.loads_once) load(data);
    b_.repeat(*count_, [&] {
      if (routine_.unit == CopyUnit::TransposedHalves) {
        transpose_halves(data);
      } else if (routine_.unit == CopyUnit::TransposedWords) {
        transpose_words(data);
      } else {
        if (streams()) load(data);
        store(loads() ? Operand(data) : kAuxZeroPair);
      }
    });
  }

  void emit_paced_row() {
    const Register pointers = b_.main_pair();
    const Register newest = b_.aux_pair();
    const Register older = b_.aux_pair();
    const bool holds_two = routine_.lag == 2;
    if (holds_two) load(older);
    load(newest);
    b_.emit("tapack", pointers, from_, kZero, to_);
    b_.repeat(*count_, [&] {
      if (holds_two) {
        b_.bundle({"ldst64pace", {newest, older, pointers, kZero, 0}},
                  {"or64", {older, newest, kAuxZeroPair}});
      } else {
        b_.emit("ldst64pace", newest, newest, pointers, kZero, 0);
      }
    });
    if (holds_two) b_.emit("st64pace", older, pointers, kZero, 0);
    b_.emit("st64pace", newest, pointers, kZero, 0);
  }

  void load(Operand data) {
    if (routine_.load_bytes == 8) {
      b_.emit("ld64step", data, kZero, from_, from_stride());
      return;
    }
    if (routine_.unit == CopyUnit::TwoHalves) b_.emit("ldb16", data.high(), gaps_[0], from_, 0);
    b_.emit(routine_.load_bytes == 4 ? "ld32step" : "ldb16step", data.low(), kZero, from_,
            from_stride());
    if (routine_.unit == CopyUnit::DoubleWord) b_.move(data.high(), data.low());
  }

  void store(Operand data) {
    const CopyUnit unit = routine_.unit;
    if (unit == CopyUnit::DoubleWord || unit == CopyUnit::Word) {
      const bool is_word = unit == CopyUnit::Word;
      b_.emit(is_word ? "st32step" : "st64step", is_word ? data.low() : data, kZero, to_,
              to_stride());
      return;
    }
    const Register word = b_.aux();
    if (unit != CopyUnit::TwoHalves) b_.emit("ld32", word, kZero, to_, 0);
    if (unit == CopyUnit::TwoHalves) b_.emit("sort4x16lo", word, data.low(), data.high());
    if (unit == CopyUnit::LowHalf) b_.emit("sort4x16hi", word, data.low(), word);
    if (unit == CopyUnit::HighHalf) b_.emit("sort4x16lo", word, word, data.low());
    b_.emit("st32step", word, kZero, to_, to_stride());
  }

  void transpose_halves(Operand upper) {
    const Register lower = b_.aux_pair();
    const Register first = b_.aux_pair();
    const Register second = b_.aux_pair();
    b_.emit("ld32", lower.high(), gaps_[0], from_, gaps_[2]);
    b_.emit("ld32", lower.low(), kZero, from_, gaps_[2]);
    b_.emit("ld32", upper.high(), gaps_[0], from_, 0);
    b_.emit("sort4x16hi", second.high(), lower.low(), lower.high());
    b_.emit("ld32step", upper.low(), kZero, from_, from_stride());
    b_.emit("sort4x16lo", first.high(), lower.low(), lower.high());
    b_.emit("sort4x16hi", second.low(), upper.low(), upper.high());
    b_.emit("sort4x16lo", first.low(), upper.low(), upper.high());
    store_rows(first, second);
  }

  void transpose_words(Operand upper) {
    const Register lower = b_.aux_pair();
    const Register first = b_.aux_pair();
    const Register second = b_.aux_pair();
    b_.emit("ld64", lower, gaps_[0], from_, 0);
    b_.emit("ld64step", upper, kZero, from_, from_stride());
    b_.emit("sort4x32hi", second, upper, lower);
    b_.emit("sort4x32lo", first, upper, lower);
    store_rows(first, second);
  }

  void store_rows(Operand first, Operand second) {
    b_.emit("st64", second, gaps_[1], to_, 0);
    b_.emit("st64step", first, kZero, to_, to_stride());
  }

  CopyRoutine routine_;
  CodeletBuilder b_;
  Register task_ = b_.take_main(kTaskRegister);
  Register from_ = b_.main();
  Register to_ = b_.main();
  std::vector<Register> gaps_;
  Optional count_;
  Optional from_stride_;
  Optional to_stride_;
  Optional from_jump_;
  Optional to_jump_;
};

}  // namespace

int CopyRoutine::store_bytes() const { return traits(unit).store_bytes; }
int CopyRoutine::gaps() const { return traits(unit).gaps; }

int CopyRoutine::task_slots() const {
  constexpr int kToNextRoutine = 3;
  return address_words() - 1 + first_field_of(depth > 1 ? 2 : 1) + kToNextRoutine;
}

int CopyRoutine::row_slots() const { return lag > 0 ? 2 + lag : loads_once ? 3 : 1; }

int CopyRoutine::unit_slots() const {
  if (lag > 0) return 1;
  if (load_bytes == 0 || loads_once) return traits(unit).slots - 1;
  return traits(unit).slots + (unit == CopyUnit::DoubleWord && load_bytes < 8 ? 1 : 0);
}

int CopyRoutine::trip_slots(int level) const {
  const int pointers = address_words() - 1;
  return pointers * (level == 1 && keeps_jumps(*this) ? 1 : 2) + level;
}

std::string CopyRoutine::name() const {
  if (depth == 0) return "copy_end";
  const std::string source = load_bytes > 0 ? fmt::format("_from{}", load_bytes * 8) : "";
  return fmt::format("{}{}{}_{}d{}{}{}",
                     load_bytes == 0 ? "zero"
                     : loads_once    ? "fill"
                                     : "copy",
                     traits(unit).name, source, int{depth}, is_dense ? "_dense" : "",
                     lag > 0 ? fmt::format("_lag{}", int{lag}) : "", is_wide ? "_wide" : "");
}

Codelet CopyRoutine::build() const {
  if (depth > 0) return CopyEmitter(*this).emit();
  CodeletBuilder b;
  b.exit();
  return b.finish();
}

Codelet build_copy_entry() {
  CodeletBuilder b;
  const Register task = b.take_main(kTaskRegister);
  const Register worker = b.worker_number();
  b.emit("ldz16", task, kVertexBase, kZero, worker);
  go_to_routine(b, task, worker);
  return b.finish();
}

}  // namespace ipusim
