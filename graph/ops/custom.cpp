#include "graph/ops/custom.h"

#include <bit>
#include <utility>

#include "graph/custom_op.h"
#include "graph/ops/registry.h"
#include "graph/proto/proto.h"
#include "graph/shapes.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace ipusim::onnx {
namespace {

constexpr Domain kAnyDomain{"", INT64_MIN, INT64_MAX};

CustomOp::Parameter read_parameter(OpCall& node, const std::string& name, const Attribute& value) {
  if (std::holds_alternative<std::vector<float>>(value)) {
    return {DType::F32, std::bit_cast<uint32_t>(node.real(name))};
  }
  if (!std::holds_alternative<std::vector<int64_t>>(value)) {
    fail("the attribute '{}' must be a float or an integer, to be a field of the codelet",
         printable(name));
  }
  const int64_t number = node.integer(name);
  if (!std::in_range<int32_t>(number)) {
    fail("the attribute '{}' is {}, which does not fit in 32 bits with a sign: its field is an i32",
         printable(name), number);
  }
  return {DType::I32, static_cast<uint32_t>(number)};
}

std::vector<ValueId> import_custom(OpCall& node, GraphBuilder& b) {
  std::vector<ValueId> operands{node.input(0)};
  for (int i = 1; i < node.input_count(); ++i) operands.push_back(node.input(i));
  TensorType type = b.type(operands[0]);
  for (const ValueId operand : operands)
    type.shape = broadcast_shapes(type.shape, b.shape(operand));
  if (node.has("to")) type.dtype = to_dtype(node.integer("to"));
  for (ValueId& operand : operands) operand = b.broadcast(operand, type.shape);

  CustomOp op{node.proto().domain, node.proto().op_type};
  for (const auto& [name, value] : node.proto().attributes) {
    const bool is_hint = name.starts_with("__");
    if (name != "to" && !is_hint) op.parameters[name] = read_parameter(node, name, value);
  }
  return b.add_node(prim::Custom{std::make_shared<const CustomOp>(std::move(op))}, operands,
                    {type});
}

}  // namespace

bool is_custom_domain(std::string_view domain) {
  return domain != kOnnx.name && domain != kGraphcore.name && !domain.starts_with("ai.onnx.");
}

const OpDefinition& custom_op() {
  static const OpDefinition kOp{.domain = &kAnyDomain, .import = import_custom};
  return kOp;
}

const CodeletFiles::value_type* find_codelet(const CodeletFiles& files, std::string_view domain,
                                             const std::string& type) {
  if (!is_custom_domain(domain)) return nullptr;
  auto found = files.find(qualified_name(domain, type));
  if (found == files.end()) found = files.find(type);
  return found == files.end() ? nullptr : &*found;
}

Graph with_codelets(Graph graph, const CodeletFiles& files) {
  std::map<std::string, std::string> sources;
  for (const auto& [type, path] : files) {
    if (!sources.contains(path)) sources[path] = read_text_file(path);
  }
  for (Node& node : graph.nodes) {
    auto* custom = std::get_if<prim::Custom>(&node.primitive);
    if (custom == nullptr) continue;
    CustomOp op = *custom->op;
    op.file = find_codelet(files, op.domain, op.name)->second;
    op.source = sources.at(op.file);
    custom->op = std::make_shared<const CustomOp>(std::move(op));
  }
  return graph;
}

}  // namespace ipusim::onnx
