#include "graph/ops/op.h"

#include "graph/fold/fold.h"
#include "graph/proto/proto.h"
#include "support/error.h"
#include "support/log.h"

namespace ipusim::onnx {
namespace {

template <typename Element>
Element single(const std::string& name, const std::vector<Element>* values,
               const std::optional<Element>& fallback) {
  if (values == nullptr) {
    if (!fallback) fail("the attribute '{}' is missing", name);
    return *fallback;
  }
  if (values->size() != 1) {
    fail("the attribute '{}' must be one value, not {}", name, values->size());
  }
  return values->front();
}

template <typename List>
List or_empty(const List* values) {
  return values == nullptr ? List{} : *values;
}

}  // namespace

OpCall::OpCall(const NodeProto& node, std::vector<std::optional<ValueId>> inputs,
               const ConvOptions& conv_options, bool is_training, GraphBuilder& builder,
               SubgraphImporter import_subgraph)
    : node_(node),
      opset_(node.opset.value()),
      inputs_(std::move(inputs)),
      conv_options_(conv_options),
      is_training_(is_training),
      builder_(builder),
      import_subgraph_(std::move(import_subgraph)) {}

std::vector<ValueId> OpCall::import(const OpDefinition& op) {
  accept_common_hints();
  std::vector<ValueId> results = op.import(*this, builder_);
  // Any node may have these. Only now is it known whether the op had a use for them.
  for (const char* hint : {"__available_memory", "__debug_info_id"}) ignore(hint);
  refuse_unread();
  if (node_.outputs.size() > results.size()) {
    fail("it has {} outputs, but the op makes {}", node_.outputs.size(), results.size());
  }
  for (ValueId& result : results) {
    std::optional<HostTensor> known = fold_shape_arithmetic(builder_.graph(), result);
    if (known) result = builder_.constant(std::move(*known));
  }
  return results;
}

void OpCall::accept_common_hints() {
  const auto number = [&](const std::string& name) -> std::optional<int> {
    if (!has(name)) return {};
    const int64_t value = integer(name);
    if (value < 0 || value > INT16_MAX) fail("the attribute '{}' cannot be {}", name, value);
    return static_cast<int>(value);
  };
  builder_.place({number("__ipu_number"), number("__pipeline_stage")});
}

void OpCall::refuse_unread() const {
  for (int index = 0; index < std::ssize(inputs_); ++index) {
    if (inputs_[index] && !read_inputs_.contains(index)) {
      fail("the input '{}' is one too many in opset {}", node_.inputs[index], opset_);
    }
  }
  for (const auto& [name, value] : node_.attributes) {
    if (!read_attributes_.contains(name)) {
      fail("the attribute '{}' is not supported in opset {}", name, opset_);
    }
  }
}

int OpCall::output_count() const { return static_cast<int>(node_.outputs.size()); }

std::optional<ValueId> OpCall::optional_input(int index) {
  read_inputs_.insert(index);
  return index < std::ssize(inputs_) ? inputs_[index] : std::nullopt;
}

ValueId OpCall::input(int index) {
  const std::optional<ValueId> value = optional_input(index);
  if (!value) fail("input {} is missing", index);
  return *value;
}

HostTensor OpCall::constant_list(int index, DType dtype) {
  const ValueId operand = input(index);
  const std::string what = fmt::format("the input '{}'", node_.inputs[index]);
  if (is_float(builder_.dtype(operand)) != is_float(dtype) || builder_.rank(operand) > 1) {
    fail("{} must be a list of {}", what, is_float(dtype) ? "floats" : "integers");
  }
  const std::optional<HostTensor> value = evaluate(builder_.graph(), operand);
  if (!value) {
    fail("{} fixes a shape, so it must be a short list that is known when compiling", what);
  }
  return convert(*value, dtype, what);
}

std::vector<float> OpCall::constant_reals(int index) {
  const HostTensor reals = constant_list(index, DType::F32);
  return {reals.as<float>().begin(), reals.as<float>().end()};
}

std::vector<int64_t> OpCall::constant_ints(int index) {
  const HostTensor wide = constant_list(index, DType::I64);
  return {wide.as<int64_t>().begin(), wide.as<int64_t>().end()};
}

std::vector<int64_t> OpCall::list(const std::string& name, int index, int64_t input_since) {
  if (opset_ < input_since) return ints(name);
  return optional_input(index) ? constant_ints(index) : std::vector<int64_t>{};
}

std::vector<int64_t> OpCall::required_list(const std::string& name, int index,
                                           int64_t input_since) {
  if (opset_ >= input_since) return constant_ints(index);
  if (!has(name)) fail("the attribute '{}' is missing", name);
  return ints(name);
}

template <typename Kind>
const Kind* OpCall::find(const std::string& name, std::string_view kind) {
  if (!has(name)) return nullptr;
  read_attributes_.insert(name);
  const Kind* value = std::get_if<Kind>(&node_.attributes.at(name));
  if (value == nullptr) fail("the attribute '{}' must hold {}", name, kind);
  return value;
}

bool OpCall::has(const std::string& name) const { return node_.attributes.contains(name); }

int64_t OpCall::integer(const std::string& name, std::optional<int64_t> fallback) {
  return single(name, find<std::vector<int64_t>>(name, "an integer"), fallback);
}

bool OpCall::flag(const std::string& name, bool fallback) {
  const int64_t value = integer(name, fallback ? 1 : 0);
  if (value != 0 && value != 1) fail("the attribute '{}' must be 0 or 1, not {}", name, value);
  return value == 1;
}

float OpCall::real(const std::string& name, std::optional<float> fallback) {
  return single(name, find<std::vector<float>>(name, "a float"), fallback);
}

std::string OpCall::text(const std::string& name, const std::optional<std::string>& fallback) {
  return single(name, find<std::vector<std::string>>(name, "a string"), fallback);
}

std::shared_ptr<const HostTensor> OpCall::tensor(const std::string& name) {
  const auto* tensor = find<TensorProto>(name, "a tensor");
  if (tensor == nullptr) fail("the attribute '{}' is missing", name);
  return tensor->usable_value(fmt::format("the attribute '{}'", name));
}

const GraphProto& OpCall::subgraph(const std::string& name) {
  const auto* graph = find<Subgraph>(name, "a graph");
  if (graph == nullptr) fail("the attribute '{}' is missing", name);
  return **graph;
}

std::vector<int64_t> OpCall::ints(const std::string& name) {
  return or_empty(find<std::vector<int64_t>>(name, "integers"));
}

std::vector<float> OpCall::reals(const std::string& name) {
  return or_empty(find<std::vector<float>>(name, "floats"));
}

std::vector<std::string> OpCall::texts(const std::string& name) {
  return or_empty(find<std::vector<std::string>>(name, "strings"));
}

void OpCall::ignore(const std::string& name) {
  if (!has(name) || !read_attributes_.insert(name).second) return;
  log(LogModule::Poputil, LogLevel::Info,
      fmt::format("Ignoring the attribute '{}' of '{}': it has no effect there", name, node_.name));
}

}  // namespace ipusim::onnx
