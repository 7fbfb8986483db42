#include "codegen/ops/window/codelet.h"

#include <algorithm>
#include <limits>
#include <string>

#include "codegen/codelets/code_timings.h"
#include "codegen/codelets/item_walk.h"
#include "codegen/program/scalar_word.h"
#include "graph/scalars.h"
#include "support/error.h"

namespace ipusim::window {
namespace {

using prim::WindowOp;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Up to this many taps need no inner loop.
constexpr int64_t kUnrolledTaps = 9;
/// These taps are outside the inner loop.
constexpr int64_t kPeeledTaps = 2;

/// The vertex state: these, the walk's, and then a table of the taps.
enum Field : uint8_t { kTrips, kTable, kMaskDistance, kHighest, kWalk };

/// `value` in every lane of a word.
uint32_t word_of(DType dtype, double value) { return scalar_word(scalar_tensor(dtype, value)); }

bool numbers_taps(const Kernel& kernel) {
  return kernel.is_masked || kernel.op == WindowOp::ArgMax;
}

/// What the code is specialised for.
struct Form {
  Kernel kernel;
  int loops = 1;
  int64_t taps = 0;  ///< all that need a loop share their code
  bool fits_repeat = true;

  Form(const Target& target, const Kernel& of, const Loops& walked, int64_t all_taps)
      : kernel(of),
        loops(static_cast<int>(walked.size())),
        taps(std::min(all_taps, kUnrolledTaps + 1)),
        fits_repeat(all_taps <= target.max_repeat) {}

  bool is_unrolled() const { return taps <= kUnrolledTaps; }
  auto operator<=>(const Form&) const = default;
};

struct Timing {
  WalkTiming walk;
  int64_t trip_slots = 0;
};

class Writer {
 public:
  explicit Writer(const Form& form)
      : form_(form), kernel_(form.kernel), walk_(b_, kWalk, form.loops) {
    if (uses_accumulators()) {
      b_.clear_accumulators(spare_.low());
    }
    if (kernel_.is_masked) b_.load_field(mask_distance_, kMaskDistance);
    if (form.is_unrolled()) b_.load_field(table_, kTable);
    timing.walk = walk_.emit([&] { combine_taps(); }, [&] { store(); });
  }

  Codelet codelet() { return b_.finish(); }
  Timing timing;

 private:
  bool reads_halves() const { return kernel_.input == DType::F16; }
  bool uses_accumulators() const { return kernel_.op == WindowOp::Sum && reads_halves(); }
  std::string vector(const char* op) const {
    return (reads_halves() ? "f16v4" : "f32v2") + std::string(op);
  }

  /// Unrolled code steps from the table's last word back to its first.
  void read_table(Operand to) {
    const int64_t words = form_.taps * (numbers_taps(kernel_) ? 2 : 1);
    const bool rewinds = form_.is_unrolled() && ++words_read_ == words;
    b_.emit("ld32step", to, kVertexBase, table_, rewinds ? 1 - words : 1);
  }

  /// Each trip ends by staging the next tap, beside its arithmetic.
  void combine_taps() {
    if (form_.taps == 0) return b_.move(value_, kAuxZeroPair);
    if (!form_.is_unrolled()) b_.load_field(table_, kTable);
    stage();
    start();
    if (form_.taps == 1) return;
    stage();
    const auto trip = [&] {
      absorb();
      stage();
    };
    if (form_.is_unrolled()) {
      for (int64_t tap = kPeeledTaps; tap < form_.taps; ++tap) trip();
    } else {
      loop(trip);
    }
    absorb();
  }

  void loop(const std::function<void()>& trip) {
    const Register count = b_.field(kTrips);
    if (!form_.fits_repeat) b_.emit("add", count, count, -1);
    const int64_t first = b_.slots_so_far();
    if (form_.fits_repeat) {
      b_.repeat(count, trip);
    } else {
      const Label again = b_.here();
      trip();
      b_.emit("brnzdec", count, again);
    }
    timing.trip_slots = b_.slots_so_far() - first - (form_.fits_repeat ? 1 : 0);
  }

  void stage() {
    const auto load = [&](Operand to, Operand distance) {
      b_.emit("ld64", to, walk_.input(), distance, offset_);
    };
    if (kernel_.op == WindowOp::ArgMax) {
      b_.load_field(staged_.high(), kHighest);
      read_table(offset_);
      b_.load_field(staged_.low(), kHighest);
      return load(spare_, kZero);
    }
    read_table(offset_);
    if (kernel_.is_masked) {
      load(spare_, mask_distance_);
      read_table(other_.low());
    }
    load(staged_, kZero);
  }

  void apply_mask() {
    if (!kernel_.is_masked) return;
    const Operand number = reads_halves() ? other_.low().broadcast_low() : other_.low().broadcast();
    b_.emit(vector("cmpeq"), spare_, number, spare_);
    b_.emit("and64", staged_, staged_, spare_);
  }

  void start() {
    if (kernel_.op == WindowOp::Sum) {
      if (!uses_accumulators()) b_.move(value_, kAuxZeroPair);
      absorb();
    } else if (kernel_.op == WindowOp::Max) {
      b_.move(value_, staged_);
      b_.emit(vector("cmpne"), other_, value_, value_);
    } else {
      b_.emit(vector("min"), value_, staged_, spare_);
      read_table(other_.low());
      b_.move(other_.high(), other_.low());
    }
  }

  /// The hardware's min and max pass over a NaN. For Max, `other_` marks the lanes that have seen
  /// one. For ArgMax, min turns it into infinity, and `other_` is the last tap that was a gain.
  void absorb() {
    apply_mask();
    if (uses_accumulators()) {
      b_.emit("f16v4acc", staged_);
    } else if (kernel_.op == WindowOp::Sum) {
      b_.emit("f32v2add", value_, value_, staged_);
    } else if (kernel_.op == WindowOp::Max) {
      b_.emit(vector("cmpne"), spare_, staged_, staged_);
      b_.emit(vector("max"), value_, value_, staged_);
      b_.emit("or64", other_, other_, spare_);
    } else {
      b_.emit(vector("min"), staged_, staged_, spare_);
      b_.emit(vector("cmpgt"), spare_, staged_, value_);
      b_.emit(vector("max"), value_, value_, staged_);
      read_table(staged_.low());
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
        b_.emit("f32v4tof16", value_, results_);
      } else {
        b_.emit("st64", other_, walk_.output(), kZero, 1);
      }
    }
    b_.emit("st64", kernel_.op == WindowOp::ArgMax ? other_ : value_, walk_.output(), kZero, 0);
  }

  Form form_;
  Kernel kernel_;
  CodeletBuilder b_;
  ItemWalk walk_;
  Register offset_ = b_.main();
  Register table_ = b_.main();
  Register mask_distance_ = b_.main();
  Register results_ = b_.aux_quad();
  Operand value_ = results_.low();
  Operand other_ = results_.high();
  Register staged_ = b_.aux_pair();
  Register spare_ = b_.aux_pair();
  int64_t words_read_ = 0;
};

std::string name_of(const Form& form) {
  constexpr const char* kNames[] = {"sum", "max", "argmax"};
  const Kernel& kernel = form.kernel;
  return fmt::format("window_{}{}_{}_to_{}_loops_{}_taps_{}{}", kernel.is_masked ? "masked_" : "",
                     kNames[static_cast<size_t>(kernel.op)], to_string(kernel.input),
                     to_string(kernel.output), form.loops,
                     form.is_unrolled() ? std::to_string(form.taps) : "n",
                     form.fits_repeat ? "" : "_long");
}

}  // namespace

int64_t estimate_cycles(const Target& target, const Kernel& kernel, const Loops& items,
                        int64_t taps) {
  const Loops loops = walking_order(items);
  const Form form(target, kernel, loops, taps);
  const Timing timing = timing_of(form, [&] { return Writer(form).timing; });
  return timing.walk.cycles(target, loops, (taps - kPeeledTaps - 1) * timing.trip_slots);
}

Vertex vertex_for(Program& program, const Kernel& kernel, const Pass& pass) {
  Loops loops = walking_order(pass.items);
  for (CopyLoop& loop : loops) {
    loop.from_stride *= device_size_of(kernel.input);
    loop.to_stride *= device_size_of(kernel.output);
  }
  const int64_t taps = std::ssize(pass.taps);
  const Form form(program.target, kernel, loops, taps);
  Vertex vertex{program.tile_of(pass.output),
                &program.codelets.get(name_of(form), [&] { return Writer(form).codelet(); }),
                {taps - kPeeledTaps, 0, pass.mask_distance, word_of(kernel.input, kInfinity)}};
  std::vector<StateWord>& state = vertex.state;
  add_walk(program.target, pass.input, pass.output, loops, 0, state);
  state[kTable] = std::ssize(state) * kFieldBytes;
  for (const Tap& tap : pass.taps) {
    state.emplace_back(tap.offset / kernel.lanes());
    if (numbers_taps(kernel)) {
      state.emplace_back(word_of(kernel.input, static_cast<double>(tap.number)));
    }
  }
  return vertex;
}

}  // namespace ipusim::window
