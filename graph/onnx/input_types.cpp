#include "graph/onnx/input_types.h"

#include <set>

#include "graph/shapes.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim::onnx {
namespace {

struct Binding {
  int64_t size = 0;
  std::string source;  ///< what fixed it, for errors
};
using Bindings = std::map<std::string, Binding>;

template <typename Value>
void check_names(const std::map<std::string, Value>& given, const std::set<std::string>& known,
                 std::string_view noun) {
  for (const auto& [name, value] : given) {
    if (known.contains(name)) continue;
    fail("the model has no {} '{}'. It has: {}", noun, name,
         quoted_list(std::vector(known.begin(), known.end())));
  }
}

void check_names(const std::vector<InputInfo>& inputs, const ImportOptions& options) {
  std::set<std::string> names;
  std::set<std::string> symbols;
  for (const InputInfo& input : inputs) {
    names.insert(input.name);
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>{})) {
      if (!dimension.symbol.empty()) symbols.insert(dimension.symbol);
    }
  }
  check_names(options.input_shapes, names, "input");
  check_names(options.constants, names, "input");
  check_names(options.dims, symbols, "symbolic dimension");
}

std::optional<Shape> given_shape(const InputInfo& input, const ImportOptions& options) {
  if (const auto constant = options.constants.find(input.name);
      constant != options.constants.end()) {
    const TensorType& type = constant->second.type;
    if (type.dtype != input.dtype) {
      fail("the input '{}' is {}, but it was given {}", input.name, to_string(input),
           to_string(type));
    }
    return type.shape;
  }
  const auto shape = options.input_shapes.find(input.name);
  if (shape == options.input_shapes.end()) return {};
  return shape->second;
}

void bind_symbols(const InputInfo& input, const Shape& shape, Bindings& bindings) {
  if (!input.shape) return;
  const std::string mismatch = fmt::format("the input '{}' is {}, but it was given the shape {}",
                                           input.name, to_string(input), to_string(shape));
  if (input.shape->size() != shape.size()) fail("{}", mismatch);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dimension& dimension = (*input.shape)[axis];
    if (dimension.size.value_or(shape[axis]) != shape[axis]) fail("{}", mismatch);
    if (dimension.symbol.empty()) continue;
    const Binding here{shape[axis], fmt::format("the input '{}'", input.name)};
    const Binding& bound = bindings.try_emplace(dimension.symbol, here).first->second;
    if (bound.size != shape[axis]) {
      fail("{}, and {} makes '{}' {}", mismatch, bound.source, dimension.symbol, bound.size);
    }
  }
}

Shape declared_shape(const InputInfo& input, const Bindings& bindings) {
  const std::string open =
      fmt::format("the shape of the input '{}' is open: {}", input.name, to_string(input));
  if (!input.shape) fail("{}. Declare it in the model, or give the input", open);
  Shape shape;
  for (const Dimension& dimension : *input.shape) {
    if (dimension.size) {
      shape.push_back(*dimension.size);
    } else if (bindings.contains(dimension.symbol)) {
      shape.push_back(bindings.at(dimension.symbol).size);
    } else if (dimension.symbol.empty()) {
      fail("{}. Name its dimensions in the model, or give the input", open);
    } else {
      fail("{}. Fix it with --dim {}=N", open, dimension.symbol);
    }
  }
  return shape;
}

}  // namespace

std::vector<InputInfo> inputs_in_use(const Model& model, const ImportOptions& options) {
  std::vector<InputInfo> inputs = model.inputs();
  for (const InputInfo& input : model.optional_inputs()) {
    if (given_shape(input, options)) inputs.push_back(input);
  }
  return inputs;
}

std::vector<TensorType> resolve_input_types(const std::vector<InputInfo>& inputs,
                                            const ImportOptions& options) {
  check_names(inputs, options);
  Bindings bindings;
  for (const auto& [symbol, size] : options.dims) bindings[symbol] = {size, "--dim"};
  for (const InputInfo& input : inputs) {
    if (const auto shape = given_shape(input, options)) bind_symbols(input, *shape, bindings);
  }

  std::vector<TensorType> types;
  for (const InputInfo& input : inputs) {
    const std::optional<Shape> given = given_shape(input, options);
    types.push_back({input.dtype, given ? *given : declared_shape(input, bindings)});
    try {
      check_shape(types.back().shape);
    } catch (const Error& error) {
      fail("the input '{}': {}", input.name, error.what());
    }
  }
  return types;
}

}  // namespace ipusim::onnx
