// Reduces data where it lies, in as many passes as keep the workers busy and the sums accurate.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "codegen/ops/reduce/codelet.h"
#include "codegen/program/program.h"

namespace ipusim::reduce {

/// The type that partial results are kept in.
inline DType partial_type(DType dtype) { return is_float(dtype) ? DType::F32 : dtype; }

/// `count` dense, row-major matrices, `stride` elements apart.
struct Matrices {
  Address address;
  DType dtype = DType::F32;
  int64_t count = 1;
  int64_t stride = 0;
  int64_t rows = 1;
  int64_t columns = 1;
};

/// Where each matrix's row of results goes, `stride` elements after the one before.
struct Results {
  Address address;
  DType dtype = DType::F32;
  int64_t stride = 0;
};

/// Collects the vertices of one compute set.
class TileReducer {
 public:
  TileReducer(Program& program, prim::ReduceOp op);

  /// Combines the rows of each matrix. Returns a new variable, [count][columns].
  Address reduce(Matrices matrices, DType dtype, int32_t label);

  /// The same into a given place. f16 results that are not whole, aligned words must be dense,
  /// with room for whole vectors.
  void reduce(const Matrices& matrices, const Results& results);

  /// For the variables that hold partial results.
  int32_t partials_label() const { return partials_label_; }

  /// Returns the estimated cycles of the busiest tile.
  int64_t emit(const std::string& role, int64_t flops = 0);

 private:
  /// How long matrices are cut into `ways` interleaved ones and a few rows left over, which
  /// leave one row each to a second pass.
  struct Cut {
    Matrices interleaved;
    Matrices leftover;
    Matrices second;
  };

  Kernel kernel_for(const Matrices& matrices, const Results& results) const;
  Pass single_pass(const Matrices& matrices, const Results& results) const;
  int64_t single_pass_cycles(const Matrices& matrices) const;
  Cut cut_of(const Matrices& matrices) const;
  bool should_cut(const Matrices& matrices) const;
  void reduce_cut(const Matrices& matrices, const Results& results);
  void reduce_then_round(const Matrices& matrices, const Results& results);
  Address add_variable(const Matrices& beside, DType dtype, int64_t elements, int32_t label);

  Program& program_;
  prim::ReduceOp op_;
  int32_t partials_label_;
  ComputeSet set_;
  std::vector<int64_t> cycles_;  ///< of each tile's vertices
};

}  // namespace ipusim::reduce
