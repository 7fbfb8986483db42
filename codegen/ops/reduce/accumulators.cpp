#include "codegen/ops/reduce/accumulators.h"

#include <string>

namespace ipusim::reduce {
namespace {

using prim::ReduceOp;

const char* arithmetic_of(ReduceOp op) {
  switch (op) {
    case ReduceOp::Sum:
      return "add";
    case ReduceOp::Product:
      return "mul";
    case ReduceOp::Max:
      return "max";
    default:
      return "min";
  }
}

class IntegerAccumulator : public Accumulator {
 public:
  IntegerAccumulator(CodeletBuilder& builder, const Kernel& kernel, Operand input, Operand step)
      : b_(builder), kernel_(kernel), input_(input), step_(step) {}

  void start() override { b_.emit("ld32step", value_, kZero, input_, step_); }
  void load() override { b_.emit("ld32step", staged_, kZero, input_, step_); }

  void absorb(bool reload) override {
    if (kernel_.input == DType::U32 && is_extreme(kernel_.op)) {
      // The hardware's min and max are signed.
      const Register better = b_.main();
      const bool largest = kernel_.op == ReduceOp::Max;
      b_.emit("cmpult", better, largest ? value_ : staged_, largest ? staged_ : value_);
      b_.emit("movz", value_, better, staged_);
    } else {
      b_.emit(arithmetic_of(kernel_.op), value_, value_, staged_);
    }
    if (reload) load();
  }

  void store(Operand output) override { b_.emit("st32step", value_, kZero, output, 1); }

 private:
  CodeletBuilder& b_;
  Kernel kernel_;
  Operand input_;
  Operand step_;
  Register value_ = b_.main();
  Register staged_ = b_.main();
};

/// Uses whole pairs even for fewer lanes; the others hold anything. The result is f32, with
/// lanes 0 and 1 in `low_` and lanes 2 and 3 in `high_`.
class FloatAccumulator : public Accumulator {
 public:
  FloatAccumulator(CodeletBuilder& builder, const Kernel& kernel, Operand input, Operand step)
      : b_(builder), kernel_(kernel), input_(input), step_(step) {}

  void load() override { load_row(staged_, spare_); }

  void store(Operand output) override {
    settle();
    if (kernel_.folds) fold_lanes();
    const int lanes = kernel_.output_lanes();
    if (kernel_.output == DType::F16) {
      b_.emit("f32v2tof16", staged_.low(), low_);
      if (lanes == 4) b_.emit("f32v2tof16", staged_.high(), high_);
      store_pair(staged_, lanes == 4, output);
    } else {
      store_pair(low_, lanes > 1, output);
      if (lanes == 4) store_pair(high_, true, output);
    }
  }

 protected:
  /// Brings the result into `low_` and `high_`.
  virtual void settle() = 0;
  /// Combines the f32 pair in `high_` into `low_`.
  virtual void merge_pairs() = 0;

  bool reads_halves() const { return kernel_.input == DType::F16; }

  /// Only four f32 lanes need the second pair.
  void load_row(Operand first, Operand second) {
    const int bytes = kernel_.row_bytes();
    if (bytes == 16) {
      b_.emit("ld64step", first, kZero, input_, 1);
      b_.emit("ld64step", second, kZero, input_, step_);
    } else if (bytes == 8) {
      b_.emit("ld64step", first, kZero, input_, step_);
    } else if (bytes == 4) {
      b_.emit("ld32step", first.low(), kZero, input_, step_);
    } else {
      b_.emit("ldb16step", first.low(), kZero, input_, step_);
    }
  }

  void widen(Operand halves) {
    if (kernel_.lanes == 4) b_.emit("f16v2tof32", high_, halves.high());
    b_.emit("f16v2tof32", low_, halves.low());
  }

  CodeletBuilder& b_;
  Kernel kernel_;
  Register low_ = b_.aux_pair();
  Register high_ = b_.aux_pair();
  Register staged_ = b_.aux_pair();
  Register spare_ = b_.aux_pair();

 private:
  void fold_lanes() {
    if (kernel_.lanes == 4) merge_pairs();
    b_.move(high_.low(), low_.high());
    merge_pairs();
  }

  void store_pair(Operand pair, bool whole, Operand output) {
    b_.emit(whole ? "st64step" : "st32step", whole ? pair : pair.low(), kZero, output, 1);
  }

  Operand input_;
  Operand step_;
};

/// Sums and products.
class ArithmeticAccumulator : public FloatAccumulator {
 public:
  using FloatAccumulator::FloatAccumulator;

  void start() override {
    if (reads_halves()) {
      load();
      widen(staged_);
    } else {
      load_row(low_, high_);
    }
  }

  void absorb(bool reload) override {
    if (reads_halves()) {
      absorb_halves(low_, staged_.low());
      if (kernel_.lanes == 4) absorb_halves(high_, staged_.high());
    } else {
      combine(low_, staged_);
      if (kernel_.lanes == 4) combine(high_, spare_);
    }
    if (reload) load();
  }

 private:
  void settle() override {}
  void merge_pairs() override { combine(low_, high_); }

  void absorb_halves(Operand value, Operand halves) {
    b_.emit("f16v2tof32", spare_, halves);
    combine(value, spare_);
  }

  void combine(Operand value, Operand other) {
    b_.emit(std::string("f32v2") + arithmetic_of(kernel_.op), value, value, other);
  }
};

/// Sums of f16, which the worker's accumulators widen and add in one slot.
class HalfSumAccumulator : public ArithmeticAccumulator {
 public:
  HalfSumAccumulator(CodeletBuilder& builder, const Kernel& kernel, Operand input, Operand step)
      : ArithmeticAccumulator(builder, kernel, input, step) {
    b_.clear_accumulators(spare_.low());
  }

  void start() override {
    load();
    absorb(/*reload=*/false);
  }

  void absorb(bool reload) override {
    b_.emit("f16v4acc", staged_);
    if (reload) load();
  }

 private:
  /// Reading the sums shifts in zeros for the next item.
  void settle() override {
    b_.emit("f32v2gina", low_, kAuxZeroPair, 0);
    b_.emit("f32v2gina", high_, kAuxZeroPair, 0);
  }
};

/// Max and Min, which are exact in the input's type. The hardware's pass over a NaN, so `spare_`
/// keeps a mask of the lanes that have seen one.
class ExtremeAccumulator : public FloatAccumulator {
 public:
  using FloatAccumulator::FloatAccumulator;

  void start() override {
    load_row(low_, high_);
    begin(format());
  }

  void absorb(bool reload) override {
    combine(format(), staged_, high_);
    if (reload) load();
  }

 private:
  std::string format() const { return reads_halves() ? "f16v4" : "f32v2"; }

  void settle() override {
    end();
    if (reads_halves()) widen(low_);
  }

  void merge_pairs() override {
    begin("f32v2");
    combine("f32v2", high_, staged_);
    end();
  }

  void begin(const std::string& format) { b_.emit(format + "cmpne", spare_, low_, low_); }

  void combine(const std::string& format, Operand other, Operand temporary) {
    b_.emit(format + "cmpne", temporary, other, other);
    b_.emit(format + arithmetic_of(kernel_.op), low_, low_, other);
    b_.emit("or64", spare_, spare_, temporary);
  }

  /// All ones is a NaN in either format.
  void end() { b_.emit("or64", low_, low_, spare_); }
};

}  // namespace

std::unique_ptr<Accumulator> make_accumulator(CodeletBuilder& builder, const Kernel& kernel,
                                              Operand input, Operand step) {
  if (!is_float(kernel.input)) {
    return std::make_unique<IntegerAccumulator>(builder, kernel, input, step);
  }
  if (is_extreme(kernel.op)) {
    return std::make_unique<ExtremeAccumulator>(builder, kernel, input, step);
  }
  if (kernel.op == ReduceOp::Sum && kernel.input == DType::F16 && kernel.rows > 1) {
    return std::make_unique<HalfSumAccumulator>(builder, kernel, input, step);
  }
  return std::make_unique<ArithmeticAccumulator>(builder, kernel, input, step);
}

int64_t row_step(const Kernel& kernel, int64_t stride) {
  const int64_t bytes = stride * device_size_of(kernel.input);
  return kernel.row_bytes() == 16 ? bytes / 8 - 1 : bytes / kernel.row_bytes();
}

}  // namespace ipusim::reduce
