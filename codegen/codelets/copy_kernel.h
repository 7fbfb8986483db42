// The codelets that copy within a tile, and the vertex state that they read.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "codegen/layout/overlap.h"
#include "codegen/program/program.h"

namespace ipusim {

/// What one trip of the innermost loop stores. The smallest store is a word, so a lone half is
/// read, changed and written back. Low and high halves go in different vertices, which keeps two
/// workers off the same word.
enum class CopyUnit : uint8_t { DoubleWord, Word, TwoHalves, LowHalf, HighHalf };

struct CopyKind {
  CopyUnit unit = CopyUnit::Word;
  bool zeros = false;

  auto operator<=>(const CopyKind&) const = default;
};

inline constexpr size_t kMaxCopyLoops = 3;

/// A copy as the codelet runs it. Strides are in bytes, and the last loop is an `rpt`.
struct CopyTask {
  Address from;
  Address to;  ///< on a word boundary
  Loops loops;
  int64_t second_half = 0;  ///< for TwoHalves, the bytes from one source to the other
};

/// The slots that a worker spends on a task.
int64_t copy_slots(CopyKind kind, const CopyTask& task);

/// A vertex in which worker w runs tasks[w].
Vertex copy_vertex(Program& program, CopyKind kind, int32_t tile,
                   const std::vector<std::vector<CopyTask>>& tasks);

}  // namespace ipusim
