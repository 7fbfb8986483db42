// The codelet for one channel in and one out. The AMP unit would multiply mostly zeros, so this
// uses the vector unit, with neighbouring channels in its lanes.
#pragma once

#include <cstdint>

#include "codegen/program/program.h"
#include "support/dtype.h"

namespace ipusim {

struct DepthwiseVariant {
  DType dtype = DType::F32;  ///< of the operands and of the sums
  int64_t channels = 0;      ///< in a pixel: a power of two, and whole 64-bit words
  int64_t kernel_rows = 1;
  int64_t kernel_columns = 1;
};

/// One plane of pixels. Distances are in pixels of the input.
struct DepthwiseWork {
  Address input;
  Address weights;  ///< [word of channels][taps][channels in a word], apart from the input
  Address bias;
  Address output;  ///< dense
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t row_step = 0;
  int64_t column_step = 0;
  int64_t kernel_row_step = 0;
  int64_t kernel_column_step = 0;
};

/// Whether the kernel fits in a hardware loop, and the steps in their fields.
bool can_run(const Target& target, const DepthwiseVariant& variant, const DepthwiseWork& work);

Vertex depthwise_vertex(Program& program, const DepthwiseVariant& variant,
                        const DepthwiseWork& work);

/// For planners: about how long a vertex takes.
int64_t estimate_cycles(const Target& target, const DepthwiseVariant& variant,
                        const DepthwiseWork& work);

}  // namespace ipusim
