// The vertex that copies within a tile, and its state.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "codegen/codelets/copy_routine.h"
#include "codegen/program/loops.h"
#include "codegen/program/program.h"

namespace ipusim {

/// A copy as a worker runs it. Strides are in bytes, and the last loop is an `rpt`.
struct CopyTask {
  Address from;
  Address to;  ///< on a word boundary
  Loops loops;
  CopyUnit unit = CopyUnit::Word;
  int load_bytes = 0;    ///< none for zeros; what is narrower than a plain unit is repeated in it
  int64_t from_gap = 0;  ///< the bytes between the loads of one unit
  int64_t to_gap = 0;    ///< and between its stores
};

/// The slots that a worker spends on a task, if it lies as most do.
int64_t copy_slots(const CopyTask& task);

/// A vertex in which worker w runs tasks[w].
Vertex copy_vertex(int32_t tile, const std::vector<std::vector<CopyTask>>& tasks);

bool is_copy(const Vertex& vertex);

/// Points each task at its routine, in a copy vertex's state whose addresses are filled in.
/// `place` puts code on the tile and returns its address.
void link_copy_routines(const Target& target, std::span<uint32_t> state,
                        const std::function<uint32_t(const Codelet&)>& place);

}  // namespace ipusim
