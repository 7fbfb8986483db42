#pragma once

#include "codegen/ops/index/problem.h"
#include "codegen/program/program.h"

namespace ipusim::indexing {

/// A cell's parts of the operands, each dense and row-major.
struct Buffers {
  Address data;
  Address indices;
  Address rows;
};

/// Adds the vertices that do a cell's work, and trap on an index out of range. A gather writes
/// zeros for the indices that the cell does not own.
void add_vertices(Program& program, const Problem& problem, const Cell& cell,
                  const Buffers& buffers, ComputeSet& set);

/// Roughly how long they take.
int64_t estimate_cycles(const Problem& problem, const Cell& cell, int workers);

}  // namespace ipusim::indexing
