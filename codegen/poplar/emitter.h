#pragma once

#include "codegen/poplar/graph_state.h"
#include "codegen/poplar/program.h"
#include "codegen/program/program.h"

namespace ipusim::poplar {

/// Fills an empty tile program with the graph's variables and the steps of `sequence`.
void emit_program(const GraphState& graph, const Sequence& sequence, Program& program);

}  // namespace ipusim::poplar
