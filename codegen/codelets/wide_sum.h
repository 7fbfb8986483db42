// Adds rows of floats that lie in interleaved memory, from which a worker loads 128 bits at once.
#pragma once

#include <cstdint>

#include "codegen/program/program.h"
#include "support/dtype.h"

namespace ipusim {

/// `runs` dense matrices, each summed down its columns, in order and in f32. A matrix of one row is
/// only rounded. Strides are in elements.
struct WideSum {
  /// The code for a column is unrolled.
  static constexpr int64_t kMostRows = 32;
  static constexpr int64_t kVectorBytes = 16;

  DType input = DType::F32;
  DType output = DType::F16;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t runs = 1;
  int64_t input_stride = 0;
  int64_t output_stride = 0;

  /// Whether there is a codelet for these types and sizes.
  bool can_run(const Target& target) const;
  int64_t cycles(const Target& target) const;
  /// `from` is aligned to a vector, and `to` to 8 bytes.
  Vertex vertex(Program& program, Address from, Address to) const;
};

}  // namespace ipusim
