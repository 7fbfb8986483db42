// What a graph runs. Each step behaves as if the one before had finished on every tile.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "codegen/poplar/tensor.h"

namespace ipusim::poplar {

/// Vertices that may all run at once.
struct ComputeSet {
  Handle handle;
};

struct Execute {
  ComputeSet compute_set;
};

/// Between tensors of one type and size, in row-major order. They may overlap.
struct Copy {
  Tensor from;
  Tensor to;
};

/// The host's array has one more axis, in front, for each Repeat around this step.
struct HostInput {
  std::string name;
  Tensor to;
};

struct HostOutput {
  std::string name;
  Tensor from;
};

struct Step;
using Sequence = std::vector<Step>;

struct Repeat {
  int64_t count = 1;
  Sequence body;
};

struct Step {
  Step(Execute step) : action(std::move(step)) {}
  Step(Copy step) : action(std::move(step)) {}
  Step(HostInput step) : action(std::move(step)) {}
  Step(HostOutput step) : action(std::move(step)) {}
  Step(Repeat step) : action(std::move(step)) {}
  Step(Sequence steps) : action(std::move(steps)) {}

  std::variant<Execute, Copy, HostInput, HostOutput, Repeat, Sequence> action;
};

}  // namespace ipusim::poplar
