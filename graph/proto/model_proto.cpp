// Each function reads one message of onnx.proto, and begins with that message's field numbers.
#include <bit>

#include "graph/proto/proto.h"
#include "graph/proto/wire.h"
#include "support/error.h"

namespace ipusim::onnx {
namespace {

/// What a message needs to know of those around it.
struct Context {
  ExternalData& external;
  int depth = 0;  ///< of subgraphs
};

GraphProto parse_graph(std::string_view bytes, const Context& context);

Subgraph parse_subgraph(std::string_view bytes, const Context& outer) {
  if (outer.depth == kMaxNesting) fail("its subgraphs are nested over {} deep", kMaxNesting);
  return std::make_shared<GraphProto>(parse_graph(bytes, {outer.external, outer.depth + 1}));
}

std::string parse_domain(const Field& field) {
  const std::string domain = field.text();
  return domain == "ai.onnx" ? "" : domain;
}

std::vector<float> to_floats(const std::vector<int64_t>& bits) {
  std::vector<float> floats;
  floats.reserve(bits.size());
  for (const int64_t each : bits)
    floats.push_back(std::bit_cast<float>(static_cast<uint32_t>(each)));
  return floats;
}

/// What an attribute with no value holds: a writer may leave out a zero or an empty list.
Attribute default_attribute(int64_t type) {
  enum : uint8_t { kFloat = 1, kInt = 2, kString = 3, kFloats = 6, kInts = 7, kStrings = 8 };
  if (type == kFloat || type == kFloats) return std::vector<float>(type == kFloat ? 1 : 0);
  if (type == kInt || type == kInts) return std::vector<int64_t>(type == kInt ? 1 : 0);
  if (type == kString || type == kStrings) return std::vector<std::string>(type == kString ? 1 : 0);
  return {};
}

std::pair<std::string, Attribute> parse_attribute(std::string_view bytes, const Context& context) {
  enum : uint8_t { kName = 1, kF, kI, kS, kT, kG, kFloats, kInts, kStrings };
  enum : uint8_t { kType = 20, kReference, kSparseTensor };
  std::string name;
  int64_t type = 0;
  std::vector<int64_t> ints;
  std::vector<int64_t> float_bits;
  std::vector<std::string> strings;
  std::optional<Attribute> message;
  for_each_field(bytes, [&](const Field& field) {
    const uint32_t number = field.number();
    if (number == kName) name = field.text();
    if (number == kType) type = field.integer();
    if (number == kI || number == kInts) field.append_to(ints);
    if (number == kF || number == kFloats) field.append_to(float_bits, Field::Encoding::Fixed32);
    if (number == kS || number == kStrings) strings.emplace_back(field.bytes());
    if (number == kT) message = parse_tensor_proto(field.bytes(), context.external);
    if (number == kSparseTensor) {
      message = parse_sparse_tensor_proto(field.bytes(), context.external);
    }
    if (number == kG) message = parse_subgraph(field.bytes(), context);
    if (number == kReference && !field.bytes().empty()) message = AttributeReference{field.text()};
  });
  if (message) return {name, *message};
  if (!ints.empty()) return {name, ints};
  if (!float_bits.empty()) return {name, to_floats(float_bits)};
  if (!strings.empty()) return {name, strings};
  return {name, default_attribute(type)};
}

NodeProto parse_node(std::string_view bytes, const Context& context) {
  enum : uint8_t { kInput = 1, kOutput, kName, kOpType, kAttribute, kDomain = 7, kOverload };
  NodeProto node;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() == kInput) node.inputs.push_back(field.text());
    if (field.number() == kOutput) node.outputs.push_back(field.text());
    if (field.number() == kName) node.name = field.text();
    if (field.number() == kOpType) node.op_type = field.text();
    if (field.number() == kDomain) node.domain = parse_domain(field);
    if (field.number() == kOverload) node.overload = field.text();
    if (field.number() == kAttribute) {
      const auto [entry, is_new] = node.attributes.insert(parse_attribute(field.bytes(), context));
      if (!is_new) fail("the node '{}' has the attribute '{}' twice", node.name, entry->first);
    }
  });
  for (const std::string& output : node.outputs) {
    if (node.name.empty()) node.name = output;
  }
  if (node.op_type.empty()) fail("the node '{}' has no op type", node.name);
  return node;
}

Dimension parse_dimension(std::string_view bytes) {
  enum : uint8_t { kValue = 1, kParam };
  Dimension dimension;
  for_each_field(bytes, [&](const Field& field) {
    // Some exporters write -1 for a size that they leave open.
    if (field.number() == kValue && field.integer() >= 0) dimension = {field.integer(), {}};
    if (field.number() == kParam) dimension = {{}, field.text()};
  });
  return dimension;
}

void parse_tensor_type(std::string_view bytes, ValueInfoProto& value) {
  enum : uint8_t { kElemType = 1, kShape = 2, kShapeDim = 1 };
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() == kElemType) value.element_type = field.integer();
    if (field.number() != kShape) return;
    std::vector<Dimension>& shape = value.shape.emplace();
    for_each_field(field.bytes(), [&](const Field& dim) {
      if (dim.number() == kShapeDim) shape.push_back(parse_dimension(dim.bytes()));
    });
  });
}

ValueInfoProto parse_value_info(std::string_view bytes) {
  enum : uint8_t { kName = 1, kType = 2, kTypeTensor = 1 };
  ValueInfoProto value;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() == kName) value.name = field.text();
    if (field.number() != kType) return;
    for_each_field(field.bytes(), [&](const Field& kind) {
      if (kind.number() == kTypeTensor) parse_tensor_type(kind.bytes(), value);
    });
  });
  if (value.name.empty()) fail("an input or output has no name");
  return value;
}

GraphProto parse_graph(std::string_view bytes, const Context& context) {
  enum : uint8_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput, kSparseInitializer = 15 };
  GraphProto graph;
  const auto add_initializer = [&](const TensorProto& tensor) {
    if (!graph.initializers.emplace(tensor.name, tensor).second) {
      fail("two initializers are called '{}'", tensor.name);
    }
  };
  for_each_field(bytes, [&](const Field& field) {
    const uint32_t number = field.number();
    if (number == kNode) graph.nodes.push_back(parse_node(field.bytes(), context));
    if (number == kInitializer)
      add_initializer(parse_tensor_proto(field.bytes(), context.external));
    if (number == kSparseInitializer) {
      add_initializer(parse_sparse_tensor_proto(field.bytes(), context.external));
    }
    if (number == kInput) graph.inputs.push_back(parse_value_info(field.bytes()));
    if (number == kOutput) graph.outputs.push_back(parse_value_info(field.bytes()));
  });
  return graph;
}

std::pair<std::string, int64_t> parse_opset(std::string_view bytes) {
  enum : uint8_t { kDomain = 1, kVersion };
  std::pair<std::string, int64_t> opset;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() == kDomain) opset.first = parse_domain(field);
    if (field.number() == kVersion) opset.second = field.integer();
  });
  return opset;
}

void add_function(std::string_view bytes, const Context& context, ModelProto& model) {
  enum : uint8_t { kName = 1, kInput = 4, kOutput, kNode = 7 };
  enum : uint8_t { kOpsetImport = 9, kDomain, kDefault, kOverload = 13 };
  FunctionKey key;
  FunctionProto function;
  for_each_field(bytes, [&](const Field& field) {
    const uint32_t number = field.number();
    if (number == kDomain) key[0] = parse_domain(field);
    if (number == kName) key[1] = field.text();
    if (number == kOverload) key[2] = field.text();
    if (number == kInput) function.inputs.push_back(field.text());
    if (number == kOutput) function.outputs.push_back(field.text());
    if (number == kNode) function.nodes.push_back(parse_node(field.bytes(), context));
    if (number == kDefault) function.defaults.insert(parse_attribute(field.bytes(), context));
    if (number == kOpsetImport) function.opsets.insert(parse_opset(field.bytes()));
  });
  if (!model.functions.emplace(key, std::move(function)).second) {
    fail("two functions are called '{}'", key[1]);
  }
}

}  // namespace

std::vector<Subgraph> NodeProto::subgraphs() const {
  std::vector<Subgraph> graphs;
  for (const auto& [key, value] : attributes) {
    if (const auto* graph = std::get_if<Subgraph>(&value)) graphs.push_back(*graph);
  }
  return graphs;
}

std::vector<std::string> NodeProto::names_read() const {
  std::vector<std::string> names = inputs;
  std::erase(names, "");
  for (const Subgraph& graph : subgraphs()) {
    names.insert(names.end(), graph->captures.begin(), graph->captures.end());
  }
  return names;
}

ModelProto parse_model_proto(std::string_view bytes, ExternalData& external) {
  enum : uint8_t { kGraph = 7, kOpsetImport, kFunction = 25 };
  const Context context{external};
  if (bytes.empty()) fail("it is empty");
  ModelProto model;
  bool has_graph = false;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() == kOpsetImport) model.opsets.insert(parse_opset(field.bytes()));
    if (field.number() == kFunction) add_function(field.bytes(), context, model);
    if (field.number() != kGraph) return;
    model.graph = parse_graph(field.bytes(), context);
    has_graph = true;
  });
  if (!has_graph) fail("it has no graph, so it may be cut short");
  if (model.opsets.empty()) fail("it imports no opset, so it may be cut short");
  return model;
}

}  // namespace ipusim::onnx
