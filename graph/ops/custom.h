// An op of a domain that is not ONNX's or Graphcore's is a user's codelet, applied element by
// element.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "graph/graph.h"
#include "graph/ops/op.h"

namespace ipusim::onnx {

/// Paths of assembly files, by an op's type or by its "domain::type".
using CodeletFiles = std::map<std::string, std::string>;

bool is_custom_domain(std::string_view domain);

/// It stands for every custom op. Its nodes have no source until `with_codelets`.
const OpDefinition& custom_op();

/// Null if there is none.
const CodeletFiles::value_type* find_codelet(const CodeletFiles& files, std::string_view domain,
                                             const std::string& type);

/// Reads the source of each custom node, for which `files` must have an entry.
Graph with_codelets(Graph graph, const CodeletFiles& files);

}  // namespace ipusim::onnx
