// A blob of code as the fast engine runs it: a list of calls, with the cost of each worked out.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "isa/instruction.h"
#include "isa/target.h"
#include "sim/core/code_map.h"
#include "sim/core/issue.h"
#include "sim/core/vector_level.h"

namespace ipusim {

/// Slots in the high half and instructions in the low half, so that one addition counts both.
using Progress = uint64_t;

constexpr Progress make_progress(uint64_t slots, uint32_t instructions) {
  return slots << 32 | instructions;
}
constexpr uint32_t slots_of(Progress progress) { return static_cast<uint32_t>(progress >> 32); }
constexpr uint32_t instructions_of(Progress progress) { return static_cast<uint32_t>(progress); }

/// Runs many passes of one `rpt` body at once; for a pipeline, with its fill and its drain.
class LoopRoutine {
 public:
  virtual ~LoopRoutine() = default;

  /// Has exactly the effect of the passes, or else none, and says which. It never faults.
  virtual bool run(Context& context, uint32_t passes) const = 0;
};

enum class OpKind : uint8_t {
  Plain,
  Branch,    ///< to `target` if `run` says so
  Repeat,    ///< `target` follows the loop
  Loop,      ///< at the head of a body: tries `routines[operands[0]]`; `target` follows the loop
  Pipeline,  ///< the same before a fill, to past the drain; `operands[1]` is its Repeat
  LoopEnd,   ///< `target` starts the body
  Exit,
  Step,  ///< leaves the issue at `word` to step_worker
};

/// Part of an issue. A bundle's parts come in an order that gives each the old register values.
struct Op {
  Semantics run = nullptr;
  OperandValues operands{};
  OpKind kind = OpKind::Plain;
  uint32_t word = 0;                 ///< where its issue starts in the blob
  uint32_t target = 0;               ///< an index into the ops
  Progress progress = 0;             ///< the cost of all the issues before its own in the blob
  const Instruction* row = nullptr;  ///< unless it is the engine's own
};

class NativeCode;

struct DecodedBlob {
  static constexpr uint32_t kNoOp = ~0U;

  /// Where a worker that has reached a word can join the ops.
  struct Entry {
    uint32_t op = kNoOp;
    uint32_t body_bytes = 0;  ///< not 0: only at the start of a pass of an `rpt` of this size
  };

  std::vector<Op> ops;         ///< the last is a Step
  std::vector<Entry> entries;  ///< one for each word, and one for the end
  std::vector<std::unique_ptr<LoopRoutine>> routines;
  std::shared_ptr<const NativeCode> native;  ///< null at the portable level

  /// No path takes more slots than this without branching.
  uint32_t total_slots() const { return slots_of(ops.back().progress); }
};

/// `code` is at address 0.
DecodedBlob decode_blob(const CodeSegment& code, const Target& target, VectorLevel level);

/// The Plain ops for an issue that neither transfers control nor needs stepping.
std::vector<Op> plain_ops(const Issue& issue, VectorLevel level);

}  // namespace ipusim
