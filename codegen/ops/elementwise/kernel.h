#pragma once

#include <cstdint>
#include <vector>

#include "codegen/ops/elementwise/expression.h"
#include "codegen/program/program.h"

namespace ipusim::elementwise {

/// The codelet of an expression, and the vertices that run it.
class Kernel {
 public:
  Kernel(Program& program, const Expression& expression, std::vector<uint32_t> scalars);

  /// Computes `elements` results on one tile. Arrays are dense and 8-byte aligned, and their
  /// variables grow to hold the loop's last trip. The output must end its variable.
  void add_vertices(ComputeSet& set, Address output, const std::vector<Address>& inputs,
                    int64_t elements) const;

  /// How long those vertices take, by their code.
  int64_t estimate_cycles(int64_t elements) const;

 private:
  Program& program_;
  std::vector<uint32_t> scalars_;
  std::vector<int> element_bytes_;  ///< of the output, then of each input
  const Codelet* codelet_ = nullptr;
  int lanes_ = 1;  ///< elements in one trip
  int64_t entry_slots_ = 0;
  int64_t trip_slots_ = 0;
  int64_t scratch_bytes_ = 0;
  int32_t scratch_label_ = 0;
};

}  // namespace ipusim::elementwise
