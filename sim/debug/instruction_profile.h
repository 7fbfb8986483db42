#pragma once

#include <string>
#include <vector>

#include "sim/device.h"

namespace ipusim {

/// Counts the slots that each instruction takes, on all tiles, over the runs that it is attached
/// to.
class InstructionProfile {
 public:
  /// `executable` must outlive it.
  explicit InstructionProfile(const Executable& executable);
  ~InstructionProfile();

  void attach(RunOptions& options);

  /// Each codelet that ran, the costliest first. docs/debugging.md describes it.
  std::string listing() const;

 private:
  class Counter;

  const Executable& executable_;
  std::vector<Counter> tiles_;
};

}  // namespace ipusim
