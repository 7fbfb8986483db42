// Workers share the rows, and the words of channels within a row. One `rpt` runs along the row.
#include "codegen/codelets/depthwise.h"

#include <bit>

#include "codegen/codelets/builder.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim {
namespace {

enum Field : int {
  kInput,
  kWeights,
  kBias,
  kOutput,
  kItems,
  kInputRow,
  kOutputRow,
  kColumns,
  kStrides,
  kRowJump,
  kPixelJump,
};

// What `ld2x64pace` selects for the input in its low two bits, and for the weights above them.
constexpr int kNextTap = 1;
constexpr int kRewindWeights = 2 << 2;

int64_t words_of(const DepthwiseVariant& variant) {
  return variant.channels * device_size_of(variant.dtype) / 8;
}

int64_t taps_of(const DepthwiseVariant& variant) {
  return variant.kernel_rows * variant.kernel_columns;
}

int64_t slots_per_result(const DepthwiseVariant& variant) {
  const int64_t taps = taps_of(variant);
  return variant.dtype == DType::F16 ? 2 * taps + 2 : taps + variant.kernel_rows + 2;
}

Codelet build(const DepthwiseVariant& variant, int workers) {
  const bool is_half = variant.dtype == DType::F16;
  const int64_t words = words_of(variant);
  CodeletBuilder b;
  const Register packed = b.main_pair();
  const Register item = b.worker_number();
  const Register columns = b.field(kColumns);
  const Register strides = b.field(kStrides);
  const Register row_jump = b.field(kRowJump);
  const Register pixel_jump = b.field(kPixelJump);
  const Register output = b.main();
  const Register row = b.main();
  const Register word = b.main();
  const Register x = b.aux_pair();
  const Register w = b.aux_pair();
  const Register bias = b.aux_pair();
  const Register sum = b.aux_pair();
  const auto add_field = [&](Operand to, Field field) { b.emit("add", to, to, b.field(field)); };

  const Label done = b.label();
  const Label next_item = b.here();
  b.emit("cmpult", row, item, b.field(kItems));
  b.emit("brz", row, done);
  b.emit("and", word, item, words - 1);
  b.emit("ld64", bias, b.field(kBias), kZero, word);
  // What enters the accumulators' chain reaches its head four moves later.
  for (int i = 0; i < (is_half ? 0 : 4); ++i) b.emit("f32v2gina", sum, bias, 0);
  b.emit("shl", word, word, 3);
  b.emit("shr", row, item, std::countr_zero(static_cast<uint64_t>(words)));
  for (const auto& [pointer, start, pitch] : {std::tuple(packed.low(), kInput, kInputRow),
                                              std::tuple(Operand(output), kOutput, kOutputRow)}) {
    b.emit("mul", pointer, row, b.field(pitch));
    b.emit("add", pointer, pointer, word);
    add_field(pointer, start);
  }
  b.emit("mul", word, word, taps_of(variant));
  add_field(word, kWeights);
  b.emit("tapack", packed, packed.low(), word, kZero);
  b.repeat(columns, [&] {
    for (int64_t tap = 0; tap < taps_of(variant); ++tap) {
      const bool is_last = tap + 1 == taps_of(variant);
      b.emit("ld2x64pace", x, w, packed, strides, kNextTap | (is_last ? kRewindWeights : 0));
      if (is_half) {
        b.emit("f16v4mul", x, x, w);
        b.emit("f16v4add", sum, tap == 0 ? bias : sum, x);
      } else {
        b.emit("f32v2mac", x, w);
      }
      // The input's pointer is the low bits of the pair, so a plain addition moves it any distance.
      if ((tap + 1) % variant.kernel_columns != 0) continue;
      b.emit("add", packed.low(), packed.low(), is_last ? pixel_jump : row_jump);
    }
    if (!is_half) b.emit("f32v2gina", sum, bias, 0);
    b.emit("st64step", sum, kZero, output, words);
  });
  b.emit("add", item, item, workers);
  b.emit("bri", next_item);
  b.bind(done);
  b.exit();
  return b.finish();
}

}  // namespace

bool can_run(const Target& target, const DepthwiseVariant& variant, const DepthwiseWork& work) {
  constexpr int64_t kLargestStride = 511;
  return slots_per_result(variant) <= kMaxRepeatBundles && work.columns <= target.max_repeat &&
         work.kernel_column_step * words_of(variant) <= kLargestStride;
}

Vertex depthwise_vertex(Program& program, const DepthwiseVariant& variant,
                        const DepthwiseWork& work) {
  const std::string name =
      fmt::format("depthwise_{}x{}_{}x{}", to_string(variant.dtype), variant.channels,
                  variant.kernel_rows, variant.kernel_columns);
  const int64_t words = words_of(variant);
  const int64_t pixel = words * 8;
  const int64_t kernel_row = variant.kernel_columns * work.kernel_column_step;
  const int64_t kernel = (variant.kernel_rows - 1) * work.kernel_row_step + kernel_row;
  return {program.tile_of(work.output),
          &program.codelets.get(name, [&] { return build(variant, program.target.workers); }),
          {work.input, work.weights, work.bias, work.output, work.rows * words,
           work.row_step * pixel, work.columns * pixel, work.columns,
           pack_strides({work.kernel_column_step * words, 1 - taps_of(variant)}),
           (work.kernel_row_step - kernel_row) * pixel, (work.column_step - kernel) * pixel}};
}

int64_t estimate_cycles(const Target& target, const DepthwiseVariant& variant,
                        const DepthwiseWork& work) {
  constexpr int64_t kVertexSlots = 14;
  constexpr int64_t kItemSlots = 26;
  const int64_t items = ceil_div(work.rows * words_of(variant), target.workers);
  return target.workers *
         (kVertexSlots + items * (kItemSlots + work.columns * slots_per_result(variant)));
}

}  // namespace ipusim
