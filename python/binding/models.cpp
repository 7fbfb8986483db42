#include "cli/model.h"
#include "codegen/compile.h"
#include "graph/conv_options.h"
#include "graph/onnx/supported_ops.h"
#include "graph/ops/registry.h"
#include "python/binding/classes.h"
#include "python/binding/gil.h"
#include "python/binding/import_options.h"
#include "support/files.h"
#include "support/log.h"
#include "traces/engine_options.h"

namespace ipusim::python {
namespace {

std::string_view model_bytes(std::span<const std::byte> file, const std::string& what) {
  if (is_executable_file(file)) fail("{} is compiled already; use ipusim.load", what);
  return {reinterpret_cast<const char*>(file.data()), file.size()};
}

onnx::Model read_model(const nb::bytes& encoded) {
  const std::string path = read_path(encoded);
  return without_gil(
      [&] { return onnx::Model::parse_file(model_bytes(read_file(path), path), path); });
}

onnx::Model parse_model(const nb::bytes& file) {
  const auto bytes = std::as_bytes(std::span(file.c_str(), file.size()));
  return without_gil(
      [&] { return onnx::Model::parse(model_bytes(bytes, "the data"), "the data"); });
}

nb::object declared_shape(const onnx::InputInfo& input) {
  if (!input.shape) return nb::none();
  nb::list sizes;
  for (const onnx::Dimension& dimension : *input.shape) {
    if (dimension.size || dimension.symbol.empty()) {
      sizes.append(dimension.size);
    } else {
      sizes.append(to_str(dimension.symbol));
    }
  }
  return sizes;
}

nb::list inputs(const onnx::Model& model) {
  nb::list rows;
  for (const onnx::InputInfo& input : model.inputs()) {
    rows.append(nb::make_tuple(to_str(input.name), to_str(to_string(input.dtype)),
                               declared_shape(input), input.fixes_shape));
  }
  return rows;
}

/// As the command's --input and --inputs.
nb::dict read_inputs(const onnx::Model& model, const std::vector<nb::bytes>& files,
                     const std::optional<nb::bytes>& folder) {
  cli::InputFlags flags;
  for (const nb::bytes& file : files) flags.files.push_back(read_path(file));
  if (folder) flags.folder = read_path(*folder);
  nb::dict tensors;
  for (auto& [name, tensor] : cli::read_inputs(flags, cli::declared_inputs(model))) {
    tensors[to_str(name)] = to_raw(std::move(tensor));
  }
  return tensors;
}

nb::dict infer_types(const onnx::Model& model, nb::handle given) {
  const onnx::ImportOptions options = read_import_options(given, model);
  nb::dict types;
  for (const auto& [name, type] : without_gil([&] { return onnx::infer_types(model, options); })) {
    types[to_str(name)] = to_raw(type);
  }
  return types;
}

SharedExecutable compile_model(const onnx::Model& model, const Target& target, nb::handle given,
                               nb::handle stochastic_rounding, nb::handle given_engine_options) {
  const EngineOptions engine_options = read_options_with_paths(given_engine_options);
  const CompileOptions settings{.stochastic_rounding = read<bool>(
                                    stochastic_rounding, "stochastic_rounding", "True or False")};
  const onnx::ImportOptions options = read_import_options(given, model);
  configure_logging();
  return {without_gil([&] {
    const auto progress = [](std::string_view, double) { check_for_interrupt(); };
    try {
      return std::make_shared<const Executable>(
          compile(onnx::import_model(model, options), target, progress, settings));
    } catch (const OutOfMemoryError& error) {
      write_auto_report(engine_options, target, error);
      throw;
    }
  })};
}

}  // namespace

void bind_models(nb::module_& module) {
  nb::class_<onnx::Model>(module, "Model")
      .def("inputs", inputs)
      .def("refuse_custom_ops",
           [](const onnx::Model& model) { onnx::check_codelets(model.proto().graph, {}); })
      .def("read_inputs", read_inputs, nb::arg(), nb::arg().none())
      .def("infer_types", infer_types)
      .def("compile", compile_model);
  module.def("read_model", read_model);
  module.def("parse_model", parse_model);
  module.def("random_input", [](const std::string& name, nb::handle type, uint64_t seed) {
    return to_raw(cli::random_input(name, read_type(type), seed));
  });
  module.def("supported_ops", onnx::supported_ops);
  module.attr("default_memory_proportion") = ConvOptions{}.available_memory_proportion;
}

}  // namespace ipusim::python
