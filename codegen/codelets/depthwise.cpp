// Short kernels are unrolled: workers share the pixels, and a `rpt` runs over a pixel's words. For
// long ones, as in a weight gradient, workers share the words too, and it runs along a row of taps.
#include "codegen/codelets/depthwise.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include "codegen/codelets/code_timings.h"
#include "codegen/codelets/item_walk.h"
#include "isa/machine/packed_pointers.h"
#include "support/error.h"

namespace ipusim {
namespace {

constexpr int64_t kLargestStride = (1 << (kPaceStrideBits - 1)) - 1;
/// `ld2x64pace` moves the input by the first stride of its register, and the weights by the second.
constexpr int kBothStrides = 1 | 2 << 2;

/// After a tap comes the next of its row, the first of the next row, or what follows those.
enum Level : uint8_t { kColumn, kRow, kPlane, kLevels };
/// There are strides, and a jump of the input in bytes, for each level. The walk's state follows.
enum Field : uint8_t {
  kWeights,
  kBias,
  kOutput,
  kStrides,
  kJumps = kStrides + int{kLevels},
  kWalk = kJumps + int{kLevels},
};

/// What the code is specialised for.
struct Form {
  bool is_half = false;
  bool has_bias = false;
  bool narrows = false;
  bool is_unrolled = false;
  int64_t words = 1;
  int walked_loops = 1;
  std::array<int64_t, kLevels> counts{};
  std::array<bool, kLevels> is_far{};  ///< the input jumps further than a stride or `row_jump` can
  int64_t row_jump = 0;                ///< of a long kernel

  /// Only an unrolled walk counts the bytes that are stored.
  int64_t output_step() const {
    return narrows && is_unrolled ? kPaceWordBytes / 2 : kPaceWordBytes;
  }
  auto operator<=>(const Form&) const = default;
};

struct Timing {
  WalkTiming walk;
  std::array<int64_t, kLevels> trip_slots{};  ///< of each inner loop, with one trip of those in it
};

class Writer {
 public:
  explicit Writer(const Form& form) : form_(form), walk_(b_, kWalk, form.walked_loops) {
    b_.clear_accumulators(x_.low());
    b_.emit("uput", Csr::Tas, kAuxZero);
    form.is_unrolled ? write_unrolled() : write_long();
  }

  Codelet codelet() { return b_.finish(); }
  Timing timing;

 private:
  void write_unrolled() {
    const std::array strides{b_.field(kStrides + int{kColumn}), b_.field(kStrides + int{kRow}),
                             b_.field(kStrides + int{kPlane})};
    const Register bias = b_.main();
    const auto word = [&](bool is_first) {
      if (form_.has_bias) b_.emit("ld64step", first_, kZero, bias, 1);
      form_.is_half ? sum_halves(strides) : sum_floats(strides, is_first);
    };
    const auto read = [&] {
      b_.emit("tapack", pointers_, walk_.input(), b_.field(kWeights), kZero);
      if (form_.has_bias) b_.load_field(bias, kBias);
      if (!form_.is_half) word(true);
      const int64_t start = b_.slots_so_far();
      b_.repeat(form_.words - (form_.is_half ? 0 : 1), [&] { word(false); });
      timing.trip_slots[kColumn] = b_.slots_so_far() - start - 1;
    };
    timing.walk = walk_.emit(read, [&] {
      if (form_.is_half) return;
      swap_sums(kAuxZeroPair);
      store(narrow());
    });
  }

  int64_t taps() const { return form_.counts[kRow] * form_.counts[kColumn]; }
  Operand first_sum() const { return form_.has_bias ? Operand(first_) : kAuxZeroPair; }

  void load_tap(const std::array<Register, kLevels>& strides, int64_t tap) {
    const bool ends_row = (tap + 1) % form_.counts[kColumn] == 0;
    const int level = tap + 1 == taps() ? kPlane : ends_row ? kRow : kColumn;
    b_.emit("ld2x64pace", x_, w_, pointers_, strides[level], kBothStrides);
    if (form_.is_far[level]) jump(b_.field(kJumps + level));
  }

  /// The input's pointer is the low bits of the pair, so a plain addition moves it any distance.
  void jump(Operand bytes) { b_.emit("add", pointers_.low(), pointers_.low(), bytes); }

  /// Takes the finished sums out of the accumulators, and starts the next ones.
  void swap_sums(Operand next) { b_.emit("f32v2axpy", sum_, kAuxZeroPair, next); }
  /// Returns the register that then holds the sums.
  Operand narrow() {
    if (!form_.narrows) return sum_;
    b_.emit("f32v2tof16", sum_.low(), sum_);
    return sum_.low();
  }
  void store(Operand sums) {
    b_.emit(form_.narrows ? "st32step" : "st64step", sums, kZero, walk_.output(), 1);
  }

  /// Stores the word before this one, whose last product has only just been added.
  void sum_floats(const std::array<Register, kLevels>& strides, bool is_first) {
    swap_sums(first_sum());
    const Operand previous = is_first ? sum_ : narrow();
    for (int64_t tap = 0; tap < taps(); ++tap) {
      load_tap(strides, tap);
      b_.emit("f32v2mac", x_, w_);
    }
    if (!is_first) store(previous);
  }

  void sum_halves(const std::array<Register, kLevels>& strides) {
    if (taps() == 0) b_.move(sum_, first_sum());
    for (int64_t tap = 0; tap < taps(); ++tap) {
      load_tap(strides, tap);
      b_.emit("f16v4mul", x_, x_, w_);
      b_.emit("f16v4add", sum_, tap == 0 ? first_sum() : sum_, x_);
    }
    store(sum_);
  }

  /// The walk's output is an offset, whose low bits tell the word in the pixel.
  void write_long() {
    const Register strides = b_.field(kStrides);
    const auto read = [&] {
      {
        const Register word = b_.main();
        b_.emit("and", word, walk_.output(), (form_.words - 1) * kPaceWordBytes);
        if (form_.has_bias) b_.emit("ld64", first_, b_.field(kBias), word, 0);
        b_.emit("add", word, word, b_.field(kWeights));
        for (const Register* pair : {&x_, &w_, &sum_}) b_.move(*pair, kAuxZeroPair);
        b_.emit("tapack", pointers_, walk_.input(), word, kZero);
      }
      sum_level(kPlane, strides);
      finish_long_sum();
    };
    timing.walk = walk_.emit(read, [&] {
      const Operand sums = narrow();
      const Register offset = b_.main();
      b_.emit("shr", offset, walk_.output(), form_.narrows ? 1 : 0);
      b_.emit(form_.narrows ? "st32" : "st64", sums, b_.field(kOutput), offset, 0);
    });
  }

  /// Each product is added in the next trip.
  void add_product() { form_.is_half ? b_.emit("f16v4acc", sum_) : b_.emit("f32v2mac", x_, w_); }

  void sum_level(int level, Operand strides) {
    if (level == kColumn) {
      const int64_t start = b_.slots_so_far();
      b_.repeat(form_.counts[kColumn], [&] {
        add_product();
        b_.emit("ld2x64pace", x_, w_, pointers_, strides, kBothStrides);
        if (form_.is_far[kColumn]) jump(b_.field(kJumps + int{kColumn}));
        if (form_.is_half) b_.emit("f16v4mul", sum_, x_, w_);
      });
      timing.trip_slots[kColumn] = b_.slots_so_far() - start - 1;
      return;
    }
    if (form_.counts[level] == 1) return sum_level(level - 1, strides);
    const Register trips = b_.main();
    b_.set(trips, static_cast<uint32_t>(form_.counts[level] - 1));
    const Label again = b_.here();
    const int64_t start = b_.slots_so_far();
    sum_level(level - 1, strides);
    form_.is_far[level] ? jump(b_.field(kJumps + level)) : jump(form_.row_jump);
    b_.emit("brnzdec", trips, again);
    timing.trip_slots[level] = b_.slots_so_far() - start;
  }

  void finish_long_sum() {
    add_product();
    if (form_.is_half) {
      b_.emit("f32v2gina", x_, kAuxZeroPair, 0);
      b_.emit("f32v2gina", w_, kAuxZeroPair, 0);
      b_.emit("f32v2tof16", sum_.low(), x_);
      b_.emit("f32v2tof16", sum_.high(), w_);
    } else {
      swap_sums(kAuxZeroPair);
    }
    if (form_.has_bias) b_.emit(form_.is_half ? "f16v4add" : "f32v2add", sum_, sum_, first_);
  }

  Form form_;
  CodeletBuilder b_;
  Register pointers_ = b_.main_pair();
  ItemWalk walk_;
  Register x_ = b_.aux_pair();
  Register w_ = b_.aux_pair();
  Register first_ = b_.aux_pair();
  Register sum_ = b_.aux_pair();
};

/// One way to run some work.
struct Method {
  Form form;
  Loops walked;                         ///< in bytes
  std::array<CopyLoop, kLevels> moves;  ///< at the end of a trip of each level, in words
  int64_t cycles = 0;
};

/// `levels` are innermost first, in words.
Method method_with(const DepthwiseWork& work, bool is_unrolled, int64_t words, Loops walked,
                   const Loops& levels) {
  Method method{{.is_half = work.dtype == DType::F16,
                 .has_bias = work.has_bias,
                 .narrows = work.narrows,
                 .is_unrolled = is_unrolled,
                 .words = words},
                walking_order(std::move(walked))};
  for (CopyLoop& loop : method.walked) {
    loop.from_stride *= kPaceWordBytes;
    loop.to_stride *= method.form.output_step();
  }
  method.form.walked_loops = static_cast<int>(method.walked.size());
  CopyLoop back{0, 0, 0};
  for (int level = 0; level < kLevels; ++level) {
    const CopyLoop& loop = levels[level];
    method.form.counts[level] = loop.count;
    method.moves[level] = {1, loop.from_stride - back.from_stride, loop.to_stride - back.to_stride};
    back.from_stride += (loop.count - 1) * loop.from_stride;
    back.to_stride += (loop.count - 1) * loop.to_stride;
  }
  return method;
}

std::optional<Method> unrolled(const Target& target, const DepthwiseWork& work, int64_t words,
                               const Loops& pixels, Loops levels) {
  if (levels[kPlane].count > 1 || levels[kRow].count * levels[kColumn].count > kMostUnrolledTaps) {
    return std::nullopt;
  }
  levels[kPlane] = {words, 1, 1};
  Method method = method_with(work, /*is_unrolled=*/true, words, pixels, levels);
  Form& form = method.form;
  for (int level = 0; level < kLevels; ++level) {
    if (std::abs(method.moves[level].to_stride) > kLargestStride) return std::nullopt;
    form.is_far[level] = std::abs(method.moves[level].from_stride) > kLargestStride;
  }
  const Timing timing = timing_of(form, [&] { return Writer(form).timing; });
  if (timing.trip_slots[kColumn] > kMaxRepeatBundles) return std::nullopt;
  const int64_t more_trips = words - (form.is_half ? 1 : 2);
  method.cycles =
      timing.walk.cycles(target, method.walked, more_trips * timing.trip_slots[kColumn]);
  return method;
}

std::optional<Method> looped(const Target& target, const DepthwiseWork& work, int64_t words,
                             Loops pixels, const Loops& levels) {
  const CopyLoop& column = levels[kColumn];
  if (column.count == 0 || column.count > target.max_repeat) return std::nullopt;
  if (column.to_stride > kLargestStride) return std::nullopt;
  pixels.push_back({words, 1, 1});
  Method method = method_with(work, /*is_unrolled=*/false, words, std::move(pixels), levels);
  // Every tap moves by the strides, and only the input jumps further.
  for (int level = kPlane; level > kColumn; --level) {
    if (levels[level].count == 1) continue;
    if (method.moves[level].to_stride != column.to_stride) return std::nullopt;
    method.moves[level].from_stride -= method.moves[level - 1].from_stride;
  }
  Form& form = method.form;
  const int64_t row_jump =
      form.counts[kRow] == 1 ? 0 : method.moves[kRow].from_stride * kPaceWordBytes;
  form.is_far = {column.from_stride > kLargestStride, std::abs(row_jump) > INT16_MAX, true};

  Form shortest = form;
  for (int64_t& count : shortest.counts) count = std::min<int64_t>(count, 2);
  const Timing timing = timing_of(shortest, [&] { return Writer(shortest).timing; });
  int64_t more_slots = 0;
  for (int level = 0; level < kLevels; ++level) {
    more_slots += (form.counts[level] - 1) * (timing.trip_slots[level] + more_slots);
  }
  if (!form.is_far[kRow]) form.row_jump = row_jump;
  method.cycles = timing.walk.cycles(target, method.walked, more_slots);
  return method;
}

Method quickest_method(const Target& target, const DepthwiseWork& work) {
  const int64_t words = work.channels * device_size_of(work.dtype) / kPaceWordBytes;
  Loops pixels = work.pixels;
  Loops taps = work.taps;
  for (Loops* loops : {&pixels, &taps}) {
    for (CopyLoop& loop : *loops) {
      loop.from_stride *= words;
      loop.to_stride *= words;
    }
  }
  if (std::ranges::count(taps, 0, &CopyLoop::count) > 0) taps = {{0, 0, 0}};
  merge_loops(taps);
  Loops levels(taps.rbegin(), taps.rend());
  levels.resize(kLevels, {1, 0, 0});
  const auto first = unrolled(target, work, words, pixels, levels);
  const auto second = looped(target, work, words, pixels, levels);
  if (first && (!second || first->cycles <= second->cycles)) return *first;
  if (!second) fail<InternalError>("a depthwise part has too many taps for its codelet");
  return *second;
}

std::string name_of(const Form& form) {
  std::string name =
      fmt::format("depthwise_{}x{}{}{}_loops_{}_{}", form.is_half ? "f16" : "f32", form.words,
                  form.has_bias ? "_bias" : "", form.narrows ? "_to_f16" : "", form.walked_loops,
                  form.is_unrolled ? "unrolled" : fmt::format("jump_{}", form.row_jump));
  for (int level = 0; level < kLevels; ++level) {
    name += fmt::format("_{}{}", form.counts[level], form.is_far[level] ? "far" : "");
  }
  return name;
}

}  // namespace

int64_t estimate_cycles(const Target& target, const DepthwiseWork& work) {
  return quickest_method(target, work).cycles;
}

Vertex depthwise_vertex(Program& program, const DepthwiseWork& work) {
  const Method method = quickest_method(program.target, work);
  const Form& form = method.form;
  Vertex vertex{program.tile_of(work.output),
                &program.codelets.get(name_of(form), [&] { return Writer(form).codelet(); }),
                {work.weights, work.bias, work.output}};
  std::vector<StateWord>& state = vertex.state;
  for (int level = 0; level < kLevels; ++level) {
    const int paced = form.is_unrolled ? level : kColumn;
    const CopyLoop& move = method.moves[paced];
    state.emplace_back(pack_strides({form.is_far[paced] ? 0 : move.from_stride, move.to_stride}));
  }
  for (const CopyLoop& move : method.moves) state.emplace_back(move.from_stride * kPaceWordBytes);
  add_walk(program.target, work.input, form.is_unrolled ? StateWord(work.output) : StateWord(0),
           method.walked, form.is_unrolled ? form.words * form.output_step() : 0, state);
  return vertex;
}

}  // namespace ipusim
