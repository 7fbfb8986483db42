#pragma once

#include <cstdint>
#include <span>

#include "graph/graph.h"
#include "graph/proto/proto.h"

namespace ipusim::onnx {

/// Functions and nested loops multiply what a file holds, so importing counts what it has made.
class ImportBudget {
 public:
  /// For a node and what it became. Throws Error once the model is past a limit.
  void charge(const NodeProto& node, std::span<const Node> primitives);

 private:
  int64_t nodes_ = 0;
  int64_t primitives_ = 0;
  int64_t made_bytes_ = 0;
};

}  // namespace ipusim::onnx
