#include "graph/onnx/supported_ops.h"

#include <functional>
#include <set>

#include "graph/ops/registry.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim::onnx {
namespace {

/// The names of nodes, by the qualified name of their op.
using NodesByOp = std::map<std::string, std::vector<std::string>>;

/// Those of subgraphs too.
void for_each_node(const GraphProto& graph, const std::function<void(const NodeProto&)>& visit) {
  for (const NodeProto& node : graph.nodes) {
    visit(node);
    for (const Subgraph& subgraph : node.subgraphs()) for_each_node(*subgraph, visit);
  }
}

[[noreturn]] void refuse(const NodesByOp& unsupported, std::string_view hint) {
  std::string lines;
  for (const auto& [op, nodes] : unsupported) {
    lines += fmt::format("\n  {}, in {}: {}", printable(op), counted(std::ssize(nodes), "node"),
                         quoted_list(nodes));
  }
  fail("the model has {}:{}{}\nThe supported ops are {}.",
       counted(std::ssize(unsupported), "unsupported op"), lines, hint, supported_ops());
}

void check_opset(const NodeProto& node) {
  const Domain& domain = *op_of(node).domain;
  const std::string name = node.domain.empty() ? "ai.onnx" : printable(node.domain);
  if (!node.opset) {
    fail("the node '{}' needs the opset {}, which the model does not import", node.name, name);
  }
  if (*node.opset < domain.oldest_opset || *node.opset > domain.newest_opset) {
    fail("the model imports opset {} of {}, and the supported ones are {} to {}", *node.opset, name,
         domain.oldest_opset, domain.newest_opset);
  }
}

}  // namespace

void check_standard_ops(const GraphProto& graph) {
  NodesByOp unknown;
  bool any_is_standard = false;
  for_each_node(graph, [&](const NodeProto& node) {
    if (find_op(node.domain, node.op_type) != nullptr) return;
    unknown[qualified_name(node.domain, node.op_type)].push_back(node.name);
    any_is_standard = any_is_standard || !is_custom_domain(node.domain);
  });
  if (any_is_standard) {
    refuse(unknown,
           "\nAn elementwise op can be your own codelet, if it is in a domain of your own.");
  }
  for_each_node(graph, [](const NodeProto& node) {
    if (!is_custom_domain(node.domain)) check_opset(node);
  });
}

void check_codelets(const GraphProto& graph, const CodeletFiles& files) {
  std::set<std::string> custom;
  std::set<std::string> used;
  NodesByOp missing;
  for_each_node(graph, [&](const NodeProto& node) {
    if (!is_custom_domain(node.domain)) return;
    const std::string op = qualified_name(node.domain, node.op_type);
    custom.insert(op);
    if (const auto* file = find_codelet(files, node.domain, node.op_type)) {
      used.insert(file->first);
      check_opset(node);
    } else {
      missing[op].push_back(node.name);
    }
  });
  for (const auto& [type, path] : files) {
    if (used.contains(type)) continue;
    fail(
        "no custom op would use the codelet for '{}'. The model's custom ops, which are those in a "
        "domain of your own, are: {}",
        printable(type), quoted_list(std::vector(custom.begin(), custom.end())));
  }
  if (missing.empty()) return;
  refuse(missing,
         "\nIf it is elementwise, give it a codelet: --codelet TYPE=FILE.s, or "
         "codelets={\"TYPE\": path} in Python.");
}

const OpDefinition& op_of(const NodeProto& node) {
  return is_custom_domain(node.domain) ? custom_op() : *find_op(node.domain, node.op_type);
}

}  // namespace ipusim::onnx
