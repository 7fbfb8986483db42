#include "graph/onnx/sort_nodes.h"

#include <algorithm>
#include <set>

#include "support/error.h"

namespace ipusim::onnx {
namespace {

constexpr int kNoNode = -1;

/// The node that makes each name.
std::map<std::string, int> find_producers(const GraphProto& graph) {
  std::map<std::string, int> producers;
  for (const ValueInfoProto& input : graph.inputs) {
    if (!producers.emplace(input.name, kNoNode).second) {
      fail("two inputs are called '{}'", input.name);
    }
  }
  for (const auto& [name, tensor] : graph.initializers) producers.emplace(name, kNoNode);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const NodeProto& node = graph.nodes[index];
    for (const std::string& output : node.outputs) {
      if (!output.empty() && !producers.emplace(output, index).second) {
        fail("the node '{}' makes '{}', which exists already", node.name, output);
      }
    }
  }
  return producers;
}

/// In a subgraph, a name that nothing makes is captured from outside.
void sort_graph(GraphProto& graph, bool is_subgraph) {
  const std::map<std::string, int> producers = find_producers(graph);
  for (const ValueInfoProto& output : graph.outputs) {
    if (is_subgraph && !producers.contains(output.name)) graph.captures.insert(output.name);
  }
  std::vector<std::vector<int>> readers(graph.nodes.size());
  std::vector<int> waiting_for(graph.nodes.size());
  std::set<int> ready;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const NodeProto& node = graph.nodes[index];
    for (const Subgraph& subgraph : node.subgraphs()) sort_graph(*subgraph, true);
    for (const std::string& input : node.names_read()) {
      const auto producer = producers.find(input);
      if (producer == producers.end()) {
        if (!is_subgraph) fail("the node '{}' reads '{}', which nothing makes", node.name, input);
        graph.captures.insert(input);
        continue;
      }
      if (producer->second == kNoNode) continue;
      readers[producer->second].push_back(index);
      ++waiting_for[index];
    }
    if (waiting_for[index] == 0) ready.insert(index);
  }

  std::vector<NodeProto> sorted;
  while (!ready.empty()) {
    const int index = ready.extract(ready.begin()).value();
    sorted.push_back(std::move(graph.nodes[index]));
    for (const int reader : readers[index]) {
      if (--waiting_for[reader] == 0) ready.insert(reader);
    }
  }
  const auto stuck = std::ranges::find_if(waiting_for, [](int count) { return count > 0; });
  if (stuck != waiting_for.end()) {
    fail("the node '{}' depends on a cycle of nodes",
         graph.nodes[stuck - waiting_for.begin()].name);
  }
  graph.nodes = std::move(sorted);
}

}  // namespace

void sort_nodes(GraphProto& graph) { sort_graph(graph, false); }

}  // namespace ipusim::onnx
