// The parts of onnx.proto that the importer reads, as plain data.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/proto/dimension.h"
#include "support/tensor.h"

namespace ipusim::onnx {

/// A tensor that we cannot use is an error only once a node needs it.
struct TensorProto {
  std::string name;
  std::shared_ptr<const HostTensor> value;
  std::string problem;  ///< why there is no value

  /// Throws Error, calling the tensor `what`, if there is none.
  const std::shared_ptr<const HostTensor>& usable_value(const std::string& what) const;
};

struct GraphProto;
using Subgraph = std::shared_ptr<GraphProto>;

/// In a function's body, stands for an attribute of the node that calls it.
struct AttributeReference {
  std::string name;
};

/// Subgraphs and function calls may lie this deep in one another.
constexpr int kMaxNesting = 64;

/// The first alternative stands for the kinds that no op of ours takes.
using Attribute = std::variant<std::monostate, std::vector<int64_t>, std::vector<float>,
                               std::vector<std::string>, TensorProto, Subgraph, AttributeReference>;

struct NodeProto {
  std::string name;  ///< that of its first output, if the model gives it none
  std::string domain;
  std::string op_type;
  std::string overload;             ///< chooses among functions of one name
  std::optional<int64_t> opset;     ///< of its domain, once functions are inlined
  std::vector<std::string> inputs;  ///< "" for one that is left out
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;  ///< a single value is a list of one

  std::vector<Subgraph> subgraphs() const;
  /// Its inputs, and what its subgraphs capture.
  std::vector<std::string> names_read() const;
};

struct ValueInfoProto {
  std::string name;
  int64_t element_type = 0;  ///< 0 if it is not declared, or not a tensor
  std::optional<std::vector<Dimension>> shape;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::map<std::string, TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  std::set<std::string> captures;  ///< what it reads from the graphs around it, once it is sorted
};

using Opsets = std::map<std::string, int64_t>;  ///< by domain; ONNX's own is ""

struct FunctionProto {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> defaults;
  std::vector<NodeProto> nodes;
  Opsets opsets;
};

/// Domain, name and overload.
using FunctionKey = std::array<std::string, 3>;

struct ModelProto {
  Opsets opsets;
  GraphProto graph;
  std::map<FunctionKey, FunctionProto> functions;
};

class ExternalData;

/// These throw Error on damaged bytes, and allocate in proportion to them.
ModelProto parse_model_proto(std::string_view bytes, ExternalData& external);
TensorProto parse_tensor_proto(std::string_view bytes, ExternalData& external);
TensorProto parse_sparse_tensor_proto(std::string_view bytes, ExternalData& external);

/// From ONNX's number for an element type. Throws Error on one that we do not support.
DType to_dtype(int64_t element_type);

/// The same, with errors that call the value an "input" or an "output".
DType declared_dtype(const ValueInfoProto& value, std::string_view role);

}  // namespace ipusim::onnx
