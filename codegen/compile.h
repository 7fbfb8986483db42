#pragma once

#include <functional>
#include <string_view>

#include "graph/graph.h"
#include "isa/executable.h"
#include "isa/target.h"

namespace ipusim {

/// Told often what the compiler is working on, and how far it is, from 0 to 1. It may throw to
/// stop the compilation.
using CompileProgress = std::function<void(std::string_view stage, double done)>;

struct CompileOptions {
  /// Results that narrow to f16 round at random, from the state of graph/random_seed.h. That is
  /// added if the graph has none.
  bool stochastic_rounding = false;
};

/// Throws OutOfMemoryError if the graph does not fit.
Executable compile(const Graph& graph, const Target& target, const CompileProgress& progress = {},
                   const CompileOptions& options = {});

}  // namespace ipusim
