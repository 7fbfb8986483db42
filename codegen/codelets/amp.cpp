#include "codegen/codelets/amp.h"

#include <array>

#include "codegen/codelets/amp_pipeline.h"
#include "isa/machine/amp.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim {
namespace {

enum Field : int {
  kInput,
  kGroupStride,
  kWeights,
  kInitial,
  kPartials,
  kStep,     ///< from one set of outputs to the next. Two sets may share a block,
  kStepSum,  ///< and then two steps take turns.
  kGroups,   ///< these three are counts less one
  kSets,
  kWindows,
  kPixelsEach,
  kPixelsOver,
  kWindowTable,  ///< 16 bits each, in 64-bit words
};

struct Entries {
  Label setup;
  Label first_window;
  Label later_window;
};

/// Loads the weights of one set of outputs. `between` is called between loads, with their number,
/// to hide the latency of other work.
void load_weights(CodeletBuilder& b, const AmpVariant& variant,
                  const std::function<void(int)>& between) {
  const AmpInstruction& form = *variant.form;
  const bool interleaves_sets = form.operands == DType::F16 && form.outputs > kAmpUnitsPerSet;
  const int words_per_load = variant.wide_weight_loads ? 2 : 1;
  int loads = 0;
  for (int output = 0; output < form.outputs; ++output) {
    const int unit = interleaves_sets ? hihov4_unit(output) : output;
    for (int word = 0; word < kWeightWordsPerUnit; word += words_per_load) {
      between(loads++);
      b.emit(variant.wide_weight_loads ? "ld128putcs" : "ld64putcs",
             unit * kWeightWordsPerUnit + word);
    }
  }
}

void emit_supervisor(CodeletBuilder& b, const AmpVariant& variant, const Entries& entries) {
  const Register state = b.take_main(Codelet::kStateRegister);
  const Register self = b.take_main(Codelet::kSelfRegister);
  const Register link = b.take_main(Codelet::kLinkRegister);
  const Register entry = b.main();
  const Register input = b.main();
  const Register window = b.main();
  const Register cursor = b.main();
  const Register groups = b.main();
  const Register sets = b.main();
  const Register windows = b.main();
  const auto load = [&](Operand to, Field field) { b.emit("ld32", to, state, kZero, field); };

  b.address_of(entry, self, entries.setup);
  load(window, kWeights);
  load(input, kInput);
  load(groups, kGroups);
  b.emit("put", Csr::CccsLoad, window);
  b.emit("runall", entry, state, 0);
  const Label next_group = b.here();
  load(sets, kSets);
  const Label next_set = b.here();
  b.set(cursor, kWindowTable * 4);
  b.address_of(entry, self, entries.first_window);
  load(windows, kWindows);
  const Label next_window = b.here();
  b.emit("sync", Zone::Local);
  load_weights(b, variant, [&](int done) {
    if (done == 0) b.emit("ldz16step", window, state, cursor, 1);
    if (done == 5) b.emit("shl", window, window, 3);
    if (done == 10) b.emit("add", window, window, input);
  });
  b.emit("runall", entry, window, 0);
  b.address_of(entry, self, entries.later_window);
  b.emit("brnzdec", windows, next_window);
  b.emit("brnzdec", sets, next_set);
  load(window, kGroupStride);
  b.emit("add", input, input, window);
  b.emit("brnzdec", groups, next_group);
  b.emit("sync", Zone::Local);
  b.emit("br", link);
}

/// Workers keep their registers from one launch to the next. After the setup, m13 is the window.
void emit_workers(CodeletBuilder& b, const AmpVariant& variant, AmpStart start, int workers,
                  const Entries& entries) {
  const AmpInstruction& form = *variant.form;
  const AmpPipeline first(variant, workers, start);
  const AmpPipeline later(variant, workers, AmpStart::Partials);
  const int set_bytes = form.outputs * device_size_of(form.partials);

  b.bind(entries.setup);
  const Register packed = b.main_pair();
  const Register trips = b.field(kPixelsEach);
  const Register initial = b.field(kInitial);
  const Register partials = b.field(kPartials);
  const Register step = b.field(kStep);
  const Register step_sum = b.field(kStepSum);
  const Register input = b.worker_number();
  const Register input_ahead = b.main();
  const Register source_ahead = b.field(kPixelsOver);
  const Register first_strides = b.main();
  const Register later_strides = b.main();
  const Operand scratch = packed.low();
  b.emit("cmpult", scratch, input, source_ahead);
  b.emit("add", trips, trips, scratch);
  b.emit("mul", scratch, input, variant.output_block * device_size_of(form.partials));
  b.emit("add", partials, partials, scratch);
  b.emit("mul", input, input, variant.input_block * device_size_of(form.operands));
  b.emit("add", input_ahead, input, later.input_lead());
  b.set(first_strides, first.strides());
  b.set(later_strides, later.strides());
  const Label idle = b.here();
  b.exit();

  b.bind(entries.first_window);
  b.emit("brneg", trips, idle);
  b.emit("add", initial, initial, set_bytes);
  b.emit("add", partials, partials, step);
  b.emit("sub", step, step_sum, step);
  b.emit("add", source_ahead, partials, later.source_lead());
  if (start != AmpStart::Partials) {
    b.emit("add", scratch, initial, first.source_lead());
    first.emit(b, {input, input_ahead, initial, scratch, partials, first_strides, trips, packed});
    b.exit();
  }

  b.bind(entries.later_window);
  b.emit("brneg", trips, idle);
  later.emit(b,
             {input, input_ahead, partials, source_ahead, partials, later_strides, trips, packed});
  b.exit();
}

Codelet build(const AmpVariant& variant, AmpStart start, int workers) {
  CodeletBuilder b;
  const Entries entries{b.label(), b.label(), b.label()};
  emit_supervisor(b, variant, entries);
  emit_workers(b, variant, start, workers, entries);
  return b.finish(Codelet::Kind::Supervisor);
}

}  // namespace

const AmpInstruction& amp_form(const Target& target, DType operands, DType partials) {
  static constexpr std::array<AmpInstruction, 5> kForms{{
      {"f16v4hihov4amp", DType::F16, DType::F16, 16, 16, 4},
      {"f16v4hihoamp", DType::F16, DType::F16, 16, 8, 4},
      {"f16v4sisoamp", DType::F16, DType::F32, 16, 8, 4},
      {"f32sisov2amp", DType::F32, DType::F32, 8, 16, 8},
      {"f32sisoamp", DType::F32, DType::F32, 8, 8, 8},
  }};
  for (const AmpInstruction& form : kForms) {
    if (form.operands == operands && form.partials == partials &&
        form.outputs <= target.amp_units) {
      return form;
    }
  }
  throw InternalError("the AMP unit has no instruction for these types");
}

int64_t amp_input_slack(const Target& target) { return target.workers; }

int64_t amp_partials_slack(const Target& target) { return int64_t{2} * target.workers; }

int64_t amp_max_pixels(const Target& target) { return int64_t{target.max_repeat} * target.workers; }

Vertex amp_vertex(Program& program, const AmpVariant& variant, const AmpWork& work) {
  const AmpInstruction& form = *variant.form;
  const int workers = program.target.workers;
  constexpr std::array kStarts{"", "_from_zeros", "_from_partials"};
  const std::string name = fmt::format(
      "{}_{}to{}{}{}", form.mnemonic, variant.input_block, variant.output_block,
      variant.wide_weight_loads ? "_ld128" : "", kStarts[static_cast<size_t>(work.start)]);
  const int64_t size = device_size_of(form.operands);
  const int64_t set_bytes = int64_t{form.outputs} * device_size_of(form.partials);
  const int64_t block_bytes = work.pixels * variant.output_block * device_size_of(form.partials);
  const bool shares_blocks = variant.output_block > form.outputs;
  const int64_t step = block_bytes - (shares_blocks ? set_bytes : 0);

  // Workers step before each set, so they start one step back.
  Vertex vertex{program.tile_of(work.partials),
                &program.codelets.get(name, [&] { return build(variant, work.start, workers); }),
                {work.input, work.group_stride * size, work.weights, work.initial + -set_bytes,
                 work.partials + -step, step, step + (shares_blocks ? set_bytes : step),
                 work.groups - 1, work.output_sets - 1, std::ssize(work.windows) - 1,
                 work.pixels / workers - 1, work.pixels % workers}};
  for (size_t i = 0; i < work.windows.size(); ++i) {
    const auto words = static_cast<uint32_t>(work.windows[i] * size / 8);
    if (i % 2 == 0) {
      vertex.state.emplace_back(words);
    } else {
      vertex.state.back().value |= words << 16U;
    }
  }
  return vertex;
}

AmpTiming::AmpTiming(const Target& target, const AmpVariant& variant)
    : workers_(target.workers), phases_(variant.form->phases) {
  const int64_t slots =
      2 + AmpPipeline(variant, target.workers, AmpStart::Partials).overhead_slots();
  const int64_t loads =
      variant.form->outputs * kWeightWordsPerUnit / (variant.wide_weight_loads ? 2 : 1);
  block_cycles_ = slots * workers_ + loads + int64_t{3} * target.supervisor_latency;
}

int64_t AmpTiming::cycles(int64_t weight_blocks, int64_t pixels) const {
  constexpr int64_t kSetupSlots = 30;
  return kSetupSlots * workers_ +
         weight_blocks * (block_cycles_ + phases_ * round_up(pixels, workers_));
}

}  // namespace ipusim
