#include "graph/onnx/shape_inputs.h"

#include <algorithm>

#include "graph/onnx/supported_ops.h"

namespace ipusim::onnx {
namespace {

using Names = std::set<std::string>;

void trace_back(const GraphProto& graph, Names& names);

/// A subgraph's inputs line up with its node's at the start, and its outputs at the end.
void trace_subgraph(const NodeProto& node, const GraphProto& subgraph, Names& names) {
  Names inner;
  const size_t outputs = std::min(node.outputs.size(), subgraph.outputs.size());
  for (size_t back = 1; back <= outputs; ++back) {
    if (!names.contains(node.outputs[node.outputs.size() - back])) continue;
    inner.insert(subgraph.outputs[subgraph.outputs.size() - back].name);
  }
  trace_back(subgraph, inner);
  for (const std::string& name : subgraph.captures) {
    if (inner.contains(name)) names.insert(name);
  }
  for (size_t i = 0; i < std::min(node.inputs.size(), subgraph.inputs.size()); ++i) {
    if (inner.contains(subgraph.inputs[i].name)) names.insert(node.inputs[i]);
  }
}

void trace_node(const NodeProto& node, Names& names) {
  const OpDefinition& op = op_of(node);
  const bool feeds_shape = std::ranges::any_of(
      node.outputs, [&](const std::string& output) { return names.contains(output); });
  const bool has_shape_operands = op.has_shape_operands == nullptr || op.has_shape_operands(node);
  int passed_on = 0;
  for (const Subgraph& subgraph : node.subgraphs()) {
    trace_subgraph(node, *subgraph, names);
    passed_on = static_cast<int>(subgraph->inputs.size());
  }
  for (int index = 0; index < std::ssize(node.inputs); ++index) {
    const bool is_read = index >= passed_on && std::ranges::count(op.type_operands, index) == 0;
    if ((feeds_shape && is_read) ||
        (has_shape_operands && std::ranges::count(op.shape_operands, index) > 0)) {
      names.insert(node.inputs[index]);
    }
  }
  names.erase("");
}

void trace_back(const GraphProto& graph, Names& names) {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    trace_node(*node, names);
  }
}

}  // namespace

std::set<std::string> values_that_fix_shapes(const GraphProto& graph) {
  Names names;
  trace_back(graph, names);
  return names;
}

}  // namespace ipusim::onnx
