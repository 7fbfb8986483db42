// The codelets for groups with one output channel. The AMP unit would multiply mostly zeros, so
// these use the vector unit, with neighbouring groups in its lanes.
#pragma once

#include <cstdint>

#include "codegen/program/loops.h"
#include "codegen/program/program.h"
#include "support/dtype.h"

namespace ipusim {

/// A vertex can run this many taps in one or two loops, however their weights lie. It can run
/// Target::max_repeat of them if those are dense.
inline constexpr int64_t kMostUnrolledTaps = 64;

/// The work of one vertex. Operands and results are arrays of pixels, and strides count those.
struct DepthwiseWork {
  DType dtype = DType::F32;  ///< of the operands and of the sums
  int64_t channels = 0;      ///< in a pixel: a power of two, and whole 64-bit words
  bool has_bias = false;
  bool narrows = false;  ///< f32 sums are stored as f16
  Loops pixels;          ///< up to three, outermost first, from the input to the output
  Loops taps;            ///< up to three, from the input to the weights; a count may be 0

  Address input;
  Address weights;  ///< apart from the input
  Address bias;
  Address output;
};

/// How long the vertex takes, by its code. Needs no addresses.
int64_t estimate_cycles(const Target& target, const DepthwiseWork& work);

Vertex depthwise_vertex(Program& program, const DepthwiseWork& work);

}  // namespace ipusim
