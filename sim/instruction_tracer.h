#pragma once

#include "sim/core/tile_observer.h"
#include "traces/run_details.h"

namespace ipusim {

/// Logs a tile's instructions for the trace.
class InstructionTracer final : public TileObserver {
 public:
  explicit InstructionTracer(BoundedLog<IssuedInstruction>& log) : log_(log) {}

  void after_issue(const IssueView& issue, int64_t cycles) override {
    IssuedInstruction event{issue.context.cycle, cycles, issue.pc, issue.worker};
    size_t count = 0;
    for (const DecodedInstruction* half : {&issue.main, &issue.aux}) {
      if (half->row != nullptr) event.words[count++] = encode(*half->row, half->operands);
    }
    log_.add(event);
  }

 private:
  BoundedLog<IssuedInstruction>& log_;
};

}  // namespace ipusim
