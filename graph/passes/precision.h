// Running an f32 model in f16. docs/onnx.md has the rules.
#pragma once

#include <cstdint>
#include <string_view>

#include "graph/graph.h"

namespace ipusim {

enum class Precision : uint8_t { AsDeclared, Half };

/// Throws Error unless it is "fp16".
Precision precision_named(std::string_view name);

/// From one simplified graph to another. Ports stay f32.
Graph use_half_precision(const Graph& graph);

}  // namespace ipusim
