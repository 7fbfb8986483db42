// The registers and instructions with which a reduce codelet combines rows.
#pragma once

#include <memory>

#include "codegen/codelets/builder.h"
#include "codegen/ops/reduce/codelet.h"

namespace ipusim::reduce {

class Accumulator {
 public:
  virtual ~Accumulator() = default;

  /// Reads a row as the first value.
  virtual void start() = 0;
  /// Reads a row into the staging registers.
  virtual void load() = 0;
  /// Combines the staged row with the value so far. If `reload`, it also stages the next row, in
  /// the same bundles.
  virtual void absorb(bool reload) = 0;
  /// Writes the result, and advances `output`.
  virtual void store(Operand output) = 0;
};

/// Reading a row moves `input` to the next, given `row_step(kernel, ...)` in `step`.
std::unique_ptr<Accumulator> make_accumulator(CodeletBuilder& builder, const Kernel& kernel,
                                              Operand input, Operand step);

/// What the last load of a row adds to its pointer, for rows that lie `stride` elements apart.
int64_t row_step(const Kernel& kernel, int64_t stride);

}  // namespace ipusim::reduce
