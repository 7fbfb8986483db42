// The parts of onnx.proto that the importer reads, as plain data.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/onnx/import.h"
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

/// The first alternative stands for the kinds that no op of ours takes.
using Attribute = std::variant<std::monostate, std::vector<int64_t>, std::vector<float>,
                               std::vector<std::string>, TensorProto>;

struct NodeProto {
  std::string name;  ///< that of its first output, if the model gives it none
  std::string domain;
  std::string op_type;
  std::vector<std::string> inputs;  ///< "" for one that is left out
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;  ///< a single value is a list of one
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
};

struct ModelProto {
  std::map<std::string, int64_t> opsets;  ///< by domain; ONNX's own is ""
  GraphProto graph;
};

/// These throw Error on damaged bytes, and allocate in proportion to them.
ModelProto parse_model_proto(std::string_view bytes);
TensorProto parse_tensor_proto(std::string_view bytes);
TensorProto parse_sparse_tensor_proto(std::string_view bytes);

/// The values that operands such as k and axes are computed from.
std::set<std::string> values_that_fix_shapes(const GraphProto& graph);

/// From ONNX's number for an element type. Throws Error on one that we do not support.
DType to_dtype(int64_t element_type);

/// The same, with errors that call the value an "input" or an "output".
DType declared_dtype(const ValueInfoProto& value, std::string_view role);

}  // namespace ipusim::onnx
