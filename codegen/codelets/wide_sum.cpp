#include "codegen/codelets/wide_sum.h"

#include <fmt/core.h>

#include <algorithm>

#include "codegen/codelets/builder.h"
#include "codegen/program/extend_variable.h"
#include "support/arithmetic.h"

namespace ipusim {
namespace {

/// The vertex state. Steps are in vectors, and strides in bytes.
enum Field : uint8_t { kRowStep, kColumnStep, kInputStride, kOutputStride, kShares };
/// Each worker's share follows it.
enum ShareField : uint8_t { kInput, kOutput, kRuns, kVectors };
constexpr int kShareShift = 4;

/// The slots of `build`, besides the body of its hardware loop.
constexpr int64_t kSetupSlots = 13;
constexpr int64_t kRunSlots = 7;

constexpr int kQuadLanes = 4;

int64_t lanes_of(const WideSum& sum) { return WideSum::kVectorBytes / device_size_of(sum.input); }

int64_t vector_slots(const WideSum& sum) {
  if (sum.rows == 1) return 2;
  return sum.rows + lanes_of(sum) / kQuadLanes * (sum.output == DType::F16 ? 4 : 3);
}

/// What one worker takes: whole runs, or the same vectors of every run.
struct Share {
  int64_t runs = 0;
  int64_t vectors = 0;
  bool cuts_runs = false;

  int64_t slots(const WideSum& sum) const {
    return runs * (kRunSlots + vectors * vector_slots(sum));
  }
};

Share largest_share(const Target& target, const WideSum& sum) {
  const int64_t vectors = ceil_div(sum.columns, lanes_of(sum));
  const Share cut{sum.runs, ceil_div(vectors, target.workers), true};
  const Share whole{ceil_div(sum.runs, target.workers), vectors};
  return vectors <= target.max_repeat && whole.slots(sum) < cut.slots(sum) ? whole : cut;
}

Codelet build(const WideSum& sum) {
  CodeletBuilder b;
  const Register share = b.worker_number();
  b.emit("shl", share, share, kShareShift);
  const Register input = b.field(kShares + int{kInput}, share);
  const Register output = b.field(kShares + int{kOutput}, share);
  const Register runs = b.field(kShares + int{kRuns}, share);
  const Register vectors = b.field(kShares + int{kVectors}, share);
  const Register row_step = b.field(kRowStep);
  const Register column_step = b.field(kColumnStep);
  const Register input_stride = b.field(kInputStride);
  const Register output_stride = b.field(kOutputStride);
  const Register read = b.main();
  const Register written = b.main();
  const Register loaded = b.aux_quad();
  const Register sums = b.aux_quad();
  b.clear_accumulators(sums.low().low());

  const auto load = [&](int64_t row) {
    b.emit("ld128step", loaded, input, read, row + 1 < sum.rows ? row_step : column_step);
  };
  const auto store = [&](Operand pair) { b.emit("st64step", pair, output, written, 1); };
  const auto one_vector = [&] {
    if (sum.rows == 1) {
      b.emit("f32v4tof16", sums.low(), loaded);
      load(0);
      store(sums.low());
      return;
    }
    for (int64_t row = 0; row < sum.rows; ++row) {
      b.emit(sum.input == DType::F16 ? "f16v8acc" : "f32v4acc", loaded);
      load((row + 1) % sum.rows);
    }
    // Reading the sums shifts in zeros for the next vector.
    for (int64_t lane = 0; lane < lanes_of(sum); lane += kQuadLanes) {
      b.emit("f32v2gina", sums.low(), kAuxZeroPair, 0);
      b.emit("f32v2gina", sums.high(), kAuxZeroPair, 0);
      if (sum.output == DType::F16) b.emit("f32v4tof16", sums.low(), sums);
      store(sums.low());
      if (sum.output == DType::F32) store(sums.high());
    }
  };

  const Label test = b.label();
  b.emit("bri", test);
  const Label run = b.here();
  b.set(read, 0);
  b.set(written, 0);
  load(0);
  b.repeat(vectors, one_vector);
  b.emit("add", input, input, input_stride);
  b.emit("add", output, output, output_stride);
  b.bind(test);
  b.emit("brnzdec", runs, run);
  b.exit();
  return b.finish();
}

}  // namespace

bool WideSum::can_run(const Target& target) const {
  if (!is_float(input) || !is_float(output) || rows < 1 || rows > kMostRows) return false;
  if (rows == 1 && (input != DType::F32 || output != DType::F16)) return false;
  const int64_t lanes = lanes_of(*this);
  return columns % lanes == 0 && columns / lanes <= int64_t{target.max_repeat} * target.workers &&
         (runs == 1 || (input_stride % lanes == 0 && output_stride % kQuadLanes == 0));
}

int64_t WideSum::cycles(const Target& target) const {
  return (kSetupSlots + largest_share(target, *this).slots(*this)) * target.workers +
         int64_t{3} * target.supervisor_latency;
}

Vertex WideSum::vertex(Program& program, Address from, Address to) const {
  const int64_t input_size = device_size_of(input);
  const int64_t output_size = device_size_of(output);
  const int64_t lanes = lanes_of(*this);
  const int64_t vectors = columns / lanes;
  // The last load is of a vector that is not wanted.
  extend_variable(program, from + ((runs - 1) * input_stride + columns + lanes) * input_size);
  const std::string name =
      fmt::format("wide_sum_{}_to_{}_rows_{}", to_string(input), to_string(output), rows);
  Vertex result{
      program.tile_of(from),
      &program.codelets.get(name, [&] { return build(*this); }),
      {vectors, 1 - (rows - 1) * vectors, input_stride * input_size, output_stride * output_size}};
  const Share share = largest_share(program.target, *this);
  for (int worker = 0; worker < program.target.workers; ++worker) {
    const int64_t run = share.cuts_runs ? 0 : worker * share.runs;
    const int64_t vector = share.cuts_runs ? worker * share.vectors : 0;
    if (run >= runs || vector >= vectors) {
      result.state.insert(result.state.end(), {0, 0, 0, 0});
      continue;
    }
    result.state.insert(
        result.state.end(),
        {from + (run * input_stride + vector * lanes) * input_size,
         to + (run * output_stride + vector * lanes) * output_size,
         std::min(share.runs, runs - run), std::min(share.vectors, vectors - vector)});
  }
  return result;
}

}  // namespace ipusim
