// Each of these appends the steps of one primitive to the program and defines its results. They
// are called in the graph's order, and never for a node whose results are all empty.
#pragma once

#include "codegen/lowering.h"
#include "graph/graph.h"

namespace ipusim {

void lower(Lowering& lowering, const Node& node, const prim::Gather& gather);
void lower(Lowering& lowering, const Node& node, const prim::Scatter& scatter);
void lower(Lowering& lowering, const Node& node, const prim::Iota& iota);
void lower(Lowering& lowering, const Node& node, const prim::Random& random);
void lower(Lowering& lowering, const Node& node, const prim::Reduce& reduce);
void lower(Lowering& lowering, const Node& node, const prim::Select& select);
void lower(Lowering& lowering, const Node& node, const prim::WindowReduce& reduce);
void lower(Lowering& lowering, const Node& node, const prim::WindowSpread& spread);

}  // namespace ipusim
