#include "cli/model.h"

#include "cli/tensor_files.h"
#include "cli/terminal.h"
#include "codegen/compile.h"
#include "support/error.h"
#include "support/files.h"
#include "support/log.h"
#include "traces/engine_options.h"
#include "traces/report.h"

namespace ipusim::cli {
namespace {

DeclaredInput declare(const onnx::InputInfo& input, bool is_optional) {
  DeclaredInput declared{input.name, input.dtype, is_optional};
  if (!input.shape) return declared;
  int64_t elements = 1;
  for (const onnx::Dimension& axis : *input.shape) {
    if (!axis.size || __builtin_mul_overflow(elements, *axis.size, &elements)) return declared;
  }
  declared.elements = elements;
  return declared;
}

}  // namespace

Target chosen_target(const CompileFlags& flags) {
  Target target = load_target(flags.target.value_or("mk2"));
  if (flags.tiles) target = with_tiles(target, *flags.tiles);
  if (flags.ipus) target = with_ipus(target, *flags.ipus);
  return target;
}

onnx::Model parse_model(std::span<const std::byte> file, const std::string& path) {
  if (is_executable_file(file)) fail("'{}' is compiled already; use 'ipusim run'", path);
  if (extension_of(path) == ".s") fail("'{}' is assembly, not ONNX; use 'ipusim asm' first", path);
  return onnx::Model::parse_file({reinterpret_cast<const char*>(file.data()), file.size()}, path);
}

std::vector<DeclaredInput> declared_inputs(const onnx::Model& model) {
  std::vector<DeclaredInput> declared;
  for (const onnx::InputInfo& input : model.inputs()) declared.push_back(declare(input, false));
  for (const onnx::InputInfo& input : model.optional_inputs()) {
    declared.push_back(declare(input, true));
  }
  return declared;
}

Graph import_for_inputs(const onnx::Model& model, const CompileFlags& flags, NamedTensors& inputs) {
  configure_logging();
  onnx::ImportOptions options{.dims = flags.dims, .conv_options = flags.options};
  options.codelets = flags.codelets;
  if (flags.precision) options.precision = precision_named(*flags.precision);
  std::vector<onnx::InputInfo> used = model.inputs();
  for (const onnx::InputInfo& input : model.optional_inputs()) {
    if (inputs.contains(input.name)) used.push_back(input);
  }
  for (const onnx::InputInfo& input : used) {
    const bool is_given = inputs.contains(input.name);
    if (input.fixes_shape && !is_given) {
      fail("the value of input '{0}' fixes a shape, so the compiler needs it; use --input {0}=FILE",
           input.name);
    }
    if (input.fixes_shape) {
      options.constants.insert(inputs.extract(input.name));
    } else if (is_given) {
      options.input_shapes[input.name] = inputs.at(input.name).type.shape;
    }
  }
  return onnx::import_model(model, options);
}

Executable compile_showing_progress(const Graph& graph, const Target& target,
                                    const std::optional<std::string>& report) {
  try {
    ProgressLine progress;
    return compile(graph, target, [&](std::string_view stage, double done) {
      progress.show(fmt::format("compiling: {:3.0f}% {}", 100 * done, stage));
    });
  } catch (const OutOfMemoryError& error) {
    if (report) save_report(*report, out_of_memory_report_html(target, error));
    const Uninterrupted uninterrupted;
    write_auto_report({}, target, error);
    throw;
  }
}

void save_report(const std::string& path, std::string_view page) {
  const Uninterrupted uninterrupted;
  write_text_file(path, page);
  print_result(fmt::format("Report: {}\n", path));
}

}  // namespace ipusim::cli
