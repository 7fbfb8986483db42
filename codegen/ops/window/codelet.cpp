#include "codegen/ops/window/codelet.h"

#include <algorithm>
#include <limits>
#include <string>

#include "codegen/codelets/builder.h"
#include "graph/scalars.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim::window {
namespace {

using prim::WindowOp;

constexpr int kWordBytes = 4;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The vertex state: these, each loop's fields, a share for each worker, and then the taps.
enum Field : uint8_t { kTaps, kTable, kMaskDistance, kLowest, kHighest, kLoops };
/// A loop's last trip, and what moves the pointers on to its next one, in bytes.
enum LoopField : uint8_t { kLastTrip, kInputSkip, kOutputSkip, kLoopFields };
/// The trips that each loop has left follow these, innermost first.
enum ShareField : uint8_t { kItems, kInput, kOutput, kTripsLeft };

/// `value` in every lane of a word.
uint32_t word_of(DType dtype, double value) {
  const HostTensor scalar = scalar_tensor(dtype, value);
  return dtype == DType::F16 ? scalar.as<uint16_t>()[0] * 0x1'0001U : scalar.as<uint32_t>()[0];
}

bool numbers_taps(const Kernel& kernel) {
  return kernel.is_masked || kernel.op == WindowOp::ArgMax;
}

class Writer {
 public:
  Writer(const Kernel& kernel, int loops, bool fits_repeat)
      : kernel_(kernel), loops_(loops), fits_repeat_(fits_repeat) {}

  Codelet build() {
    const Label done = b_.label();
    load_share();
    b_.emit("brneg", left_, done);
    if (uses_accumulators()) {
      b_.set(spare_.low(), kFpClrZeroAccumulators);
      b_.emit("uput", Csr::FpClr, spare_.low());
    }
    const Label item = b_.here();
    combine_taps();
    store();
    const Label more = b_.label();
    b_.emit("brnzdec", left_, more);
    b_.bind(done);
    b_.exit();
    b_.bind(more);
    advance(item);
    return b_.finish();
  }

 private:
  bool reads_halves() const { return kernel_.input == DType::F16; }
  bool uses_accumulators() const { return kernel_.op == WindowOp::Sum && reads_halves(); }
  std::string vector(const char* op) const {
    return (reads_halves() ? "f16v4" : "f32v2") + std::string(op);
  }

  void load_field(Operand to, int field) { b_.emit("ld32", to, kVertexBase, kZero, field); }
  void fill(Operand pair, Field field) {
    load_field(pair.low(), field);
    load_field(pair.high(), field);
  }

  void load_share() {
    const Register share = b_.worker_number();
    b_.emit("mul", share, share, (kTripsLeft + loops_) * kWordBytes);
    const auto load = [&](Operand to, int field) {
      b_.emit("ld32", to, kVertexBase, share, kLoops + loops_ * kLoopFields + field);
    };
    load(left_, kItems);
    b_.emit("add", left_, left_, -1);
    load(input_, kInput);
    load(output_, kOutput);
    for (int loop = 0; loop < loops_; ++loop)
      load(trips_.emplace_back(b_.main()), kTripsLeft + loop);
  }

  /// Counts like an odometer. The outermost loop outlasts every share.
  void advance(Label item) {
    for (int loop = 0; loop < loops_; ++loop) {
      const int fields = kLoops + loop * kLoopFields;
      b_.emit("add", input_, input_, b_.field(fields + kInputSkip));
      b_.emit("add", output_, output_, b_.field(fields + kOutputSkip));
      b_.emit("brnzdec", trips_[loop], item);
      load_field(trips_[loop], fields + kLastTrip);
    }
    b_.exit();
  }

  void combine_taps() {
    if (kernel_.op != WindowOp::Sum) {
      fill(value_, kLowest);
      b_.move(other_, kAuxZeroPair);
    } else if (!uses_accumulators()) {
      b_.move(value_, kAuxZeroPair);
    }
    const Register table = b_.field(kTable);
    const Register mask = kernel_.is_masked ? b_.field(kMaskDistance) : b_.main();
    if (kernel_.is_masked) b_.emit("add", mask, mask, input_);
    const Register count = b_.field(kTaps);
    // Each trip ends by reading the next tap's offset, beside its arithmetic.
    const auto next = [&](Operand to) { b_.emit("ld32step", to, kVertexBase, table, 1); };
    const auto trip = [&] {
      b_.emit("ld64", staged_, input_, offset_, 0);
      if (kernel_.is_masked) apply_mask(mask, next);
      absorb(next);
      next(offset_);
    };
    next(offset_);
    if (fits_repeat_) {
      b_.repeat(count, trip);
      return;
    }
    b_.emit("add", count, count, -1);
    const Label again = b_.here();
    trip();
    b_.emit("brnzdec", count, again);
  }

  void apply_mask(Operand mask, const std::function<void(Operand)>& next) {
    b_.emit("ld64", spare_, mask, offset_, 0);
    next(other_.low());
    const Operand number = reads_halves() ? other_.low().broadcast_low() : other_.low().broadcast();
    b_.emit(vector("cmpeq"), spare_, number, spare_);
    b_.emit("and64", staged_, staged_, spare_);
  }

  /// The hardware's min and max pass over a NaN. For Max, `other_` marks the lanes that have seen
  /// one. For ArgMax, min turns it into infinity, and `other_` is the last tap that was a gain.
  void absorb(const std::function<void(Operand)>& next) {
    if (uses_accumulators()) {
      b_.emit("f16v4acc", staged_);
    } else if (kernel_.op == WindowOp::Sum) {
      b_.emit("f32v2add", value_, value_, staged_);
    } else if (kernel_.op == WindowOp::Max) {
      b_.emit(vector("cmpne"), spare_, staged_, staged_);
      b_.emit(vector("max"), value_, value_, staged_);
      b_.emit("or64", other_, other_, spare_);
    } else {
      fill(spare_, kHighest);
      b_.emit(vector("min"), staged_, staged_, spare_);
      b_.emit(vector("cmpgt"), spare_, staged_, value_);
      b_.emit(vector("max"), value_, value_, staged_);
      next(staged_.low());
      b_.emit("and", spare_.low(), spare_.low(), staged_.low());
      b_.emit("and", spare_.high(), spare_.high(), staged_.low());
      b_.emit(vector("max"), other_, other_, spare_);
    }
  }

  void store() {
    // All ones is a NaN in either format.
    if (kernel_.op == WindowOp::Max) b_.emit("or64", value_, value_, other_);
    if (uses_accumulators()) {
      // Reading the sums shifts in zeros for the next item.
      b_.emit("f32v2gina", value_, kAuxZeroPair, 0);
      b_.emit("f32v2gina", other_, kAuxZeroPair, 0);
      if (kernel_.output == DType::F16) {
        b_.emit("f32v2tof16", value_.low(), value_);
        b_.emit("f32v2tof16", value_.high(), other_);
      } else {
        b_.emit("st64", other_, output_, kZero, 1);
      }
    }
    b_.emit("st64", kernel_.op == WindowOp::ArgMax ? other_ : value_, output_, kZero, 0);
  }

  Kernel kernel_;
  int loops_;
  bool fits_repeat_;
  CodeletBuilder b_;
  Register left_ = b_.main();
  Register input_ = b_.main();
  Register output_ = b_.main();
  Register offset_ = b_.main();
  std::vector<Register> trips_;
  Register value_ = b_.aux_pair();
  Register other_ = b_.aux_pair();
  Register staged_ = b_.aux_pair();
  Register spare_ = b_.aux_pair();
};

const Codelet& codelet_for(Program& program, const Kernel& kernel, const Pass& pass) {
  constexpr const char* kNames[] = {"sum", "max", "argmax"};
  const int loops = static_cast<int>(pass.items.size());
  const bool fits_repeat = std::ssize(pass.taps) <= program.target.max_repeat;
  const std::string name =
      fmt::format("window_{}{}_{}_to_{}_loops_{}{}", kernel.is_masked ? "masked_" : "",
                  kNames[static_cast<size_t>(kernel.op)], to_string(kernel.input),
                  to_string(kernel.output), loops, fits_repeat ? "" : "_long");
  return program.codelets.get(name, [&] { return Writer(kernel, loops, fits_repeat).build(); });
}

/// `loops` are innermost first, with strides in bytes.
void add_loops(const Loops& loops, std::vector<StateWord>& state) {
  CopyLoop inner{1, 0, 0};
  for (const CopyLoop& loop : loops) {
    state.insert(state.end(), {loop.count - 1, loop.from_stride - inner.count * inner.from_stride,
                               loop.to_stride - inner.count * inner.to_stride});
    inner = loop;
  }
}

void add_shares(const Pass& pass, const Loops& loops, int workers, std::vector<StateWord>& state) {
  int64_t total = 1;
  for (const CopyLoop& loop : loops) total *= loop.count;
  const int64_t share = ceil_div(total, workers);
  for (int worker = 0; worker < workers; ++worker) {
    const int64_t items = std::clamp<int64_t>(total - worker * share, 0, share);
    int64_t index = items == 0 ? 0 : worker * share;
    const size_t first = state.size();
    state.insert(state.end(), {items, pass.input, pass.output});
    for (const CopyLoop& loop : loops) {
      const int64_t trip = index % loop.count;
      index /= loop.count;
      state[first + kInput].value += static_cast<uint32_t>(trip * loop.from_stride);
      state[first + kOutput].value += static_cast<uint32_t>(trip * loop.to_stride);
      state.emplace_back(loop.count - 1 - trip);
    }
  }
}

}  // namespace

int64_t Kernel::slots_per_item(int64_t taps) const {
  constexpr int64_t kOverhead = 14;
  constexpr int64_t kSlotsPerTap[] = {2, 4, 10};
  return kOverhead + taps * (kSlotsPerTap[static_cast<size_t>(op)] + (is_masked ? 4 : 0));
}

Vertex vertex_for(Program& program, const Kernel& kernel, Pass pass) {
  const int64_t input_size = device_size_of(kernel.input);
  merge_loops(pass.items);
  Loops loops(pass.items.rbegin(), pass.items.rend());
  for (CopyLoop& loop : loops) {
    loop.from_stride *= input_size;
    loop.to_stride *= device_size_of(kernel.output);
  }
  Vertex vertex{program.tile_of(pass.output), &codelet_for(program, kernel, pass)};
  std::vector<StateWord>& state = vertex.state;
  state = {std::ssize(pass.taps), 0, pass.mask_distance, word_of(kernel.input, -kInfinity),
           word_of(kernel.input, kInfinity)};
  add_loops(loops, state);
  add_shares(pass, loops, program.target.workers, state);
  state[kTable] = std::ssize(state) * kWordBytes;
  for (const Tap& tap : pass.taps) {
    state.emplace_back(tap.offset * input_size);
    if (numbers_taps(kernel))
      state.emplace_back(word_of(kernel.input, static_cast<double>(tap.number)));
  }
  state.emplace_back(0);  // the last trip reads ahead
  return vertex;
}

}  // namespace ipusim::window
