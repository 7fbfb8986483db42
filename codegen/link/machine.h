#pragma once

#include <functional>
#include <string>
#include <vector>

#include "codegen/link/fit_advice.h"
#include "codegen/program/program.h"

namespace ipusim {

/// The programs of one replica's chips. The target's chips run copies of them, replica by replica.
struct MachineProgram {
  Target target;
  std::vector<const Program*> chips;
  /// The order that the streams should have.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  FitAdvice advice;
};

/// With several replicas, each stream gets an axis for them, after that of its slices.
Executable link_machine(const MachineProgram& machine, const std::function<void(double)>& progress);

}  // namespace ipusim
