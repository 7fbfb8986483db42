#include "codegen/ops/reduce/codelet.h"

#include <algorithm>

#include "codegen/codelets/builder.h"
#include "codegen/codelets/code_timings.h"
#include "codegen/ops/reduce/accumulators.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim::reduce {
namespace {

/// The vertex state. Skips are in bytes, from where the pointer has got to.
enum Field : uint8_t { kRepeats, kRowStep, kItemSkip, kRunItems, kRunSkip, kOutputSkip, kShares };
/// Each worker's share follows it.
enum ShareField : uint8_t { kInput, kOutput, kFirstRunItems, kItems, kShareFields };
constexpr int kShareShift = 4;
static_assert(kShareFields * sizeof(uint32_t) == 1U << kShareShift);

/// Up to this many rows need no inner loop.
constexpr int64_t kUnrolledRows = 2;

/// Slots, as counted while the code was written.
struct Timing {
  int64_t all = 0;
  int64_t run = 0;
  int64_t item = 0;
  int64_t row = 0;
};

void add_field(CodeletBuilder& b, Operand pointer, Field field) {
  b.emit("add", pointer, pointer, b.field(field));
}

/// Returns the slots of the loop's body.
int64_t combine_rows(CodeletBuilder& b, Accumulator& accumulator, int64_t rows, Operand repeats) {
  accumulator.start();
  if (rows == 1) return 0;
  accumulator.load();
  int64_t body = 0;
  if (rows > kUnrolledRows) {
    const int64_t start = b.slots_so_far() + 1;
    b.repeat(repeats, [&] { accumulator.absorb(/*reload=*/true); });
    body = b.slots_so_far() - start;
  }
  accumulator.absorb(/*reload=*/false);
  return body;
}

/// A single row steps straight to the next item.
Codelet build(const Kernel& kernel, Timing& timing) {
  const int64_t rows = kernel.rows;
  CodeletBuilder b;
  const Register share = b.worker_number();
  b.emit("shl", share, share, kShareShift);
  const Label done = b.label();
  const Register left = b.field(kShares + int{kItems}, share);
  b.emit("brz", left, done);
  const Register input = b.field(kShares + int{kInput}, share);
  const Register output = b.field(kShares + int{kOutput}, share);
  const Register items = b.field(kShares + int{kFirstRunItems}, share);
  const Register step = b.field(kRowStep);
  const Register repeats = rows > kUnrolledRows ? b.field(kRepeats) : b.main();
  const Register item_skip = rows > 1 ? b.field(kItemSkip) : b.main();
  const auto accumulator = make_accumulator(b, kernel, input, step);

  const Label run = b.here();
  const int64_t run_start = b.slots_so_far();
  b.emit("sub", left, left, items);
  b.emit("add", items, items, -1);
  const Label item = b.here();
  const int64_t item_start = b.slots_so_far();
  timing.row = combine_rows(b, *accumulator, rows, repeats);
  if (rows > 1) b.emit("add", input, input, item_skip);
  accumulator->store(output);
  b.emit("brnzdec", items, item);
  timing.item = b.slots_so_far() - item_start;

  b.emit("brz", left, done);
  timing.all = b.slots_so_far() + 1;
  add_field(b, input, kRunSkip);
  add_field(b, output, kOutputSkip);
  b.emit("min", items, left, b.field(kRunItems));
  b.emit("bri", run);
  timing.run = b.slots_so_far() - run_start - timing.item;
  b.bind(done);
  b.exit();
  return b.finish();
}

const Codelet& codelet_for(Program& program, const Kernel& kernel) {
  const std::string name =
      fmt::format("reduce_{}_{}x{}{}_to_{}_rows_{}", name_of(kernel.op), to_string(kernel.input),
                  kernel.lanes, kernel.folds ? "_folded" : "", to_string(kernel.output),
                  kernel.rows > kUnrolledRows ? "n" : std::to_string(kernel.rows));
  return program.codelets.get(name, [&] {
    Timing unused;
    return build(kernel, unused);
  });
}

}  // namespace

const char* name_of(prim::ReduceOp op) {
  constexpr const char* kNames[] = {"sum", "product", "max", "min"};
  return kNames[static_cast<size_t>(op)];
}

int64_t estimate_cycles(const Target& target, const Pass& pass) {
  Kernel form = pass.kernel;
  form.rows = std::min(form.rows, kUnrolledRows + 1);
  const Timing timing = timing_of(form, [&] {
    Timing counted;
    build(form, counted);
    return counted;
  });
  const int64_t items = ceil_div(pass.runs * pass.items, target.workers);
  const int64_t more_runs = std::min(pass.runs - 1, ceil_div(items - 1, pass.items));
  const int64_t slots = timing.all + (items - 1) * timing.item + more_runs * timing.run +
                        items * (pass.kernel.rows - form.rows) * timing.row;
  return vertex_cycles(target, slots);
}

Vertex vertex_for(Program& program, const Pass& pass) {
  const Kernel& kernel = pass.kernel;
  ensure(kernel.rows <= program.target.max_repeat, "a reduce pass has too many rows");
  const int64_t input_size = device_size_of(kernel.input);
  const int64_t output_size = device_size_of(kernel.output);
  Vertex vertex{program.tile_of(pass.input), &codelet_for(program, kernel)};
  vertex.state = {
      kernel.rows - kUnrolledRows,
      row_step(kernel, kernel.rows == 1 ? pass.item_stride : pass.row_stride),
      (pass.item_stride - kernel.rows * pass.row_stride) * input_size,
      pass.items,
      (pass.run_stride - pass.items * pass.item_stride) * input_size,
      (pass.output_run_stride - pass.items * kernel.output_lanes()) * output_size,
  };

  const int64_t total = pass.runs * pass.items;
  const int64_t share = ceil_div(total, program.target.workers);
  for (int worker = 0; worker < program.target.workers; ++worker) {
    const int64_t items = std::clamp<int64_t>(total - worker * share, 0, share);
    const int64_t first = items == 0 ? 0 : worker * share;
    const int64_t run = first / pass.items;
    const int64_t item = first % pass.items;
    vertex.state.insert(
        vertex.state.end(),
        {pass.input + (run * pass.run_stride + item * pass.item_stride) * input_size,
         pass.output + (run * pass.output_run_stride + item * kernel.output_lanes()) * output_size,
         std::min(items, pass.items - item), items});
  }
  return vertex;
}

}  // namespace ipusim::reduce
