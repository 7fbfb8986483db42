#include "cli/job.h"

#include <utility>

#include "cli/expect.h"
#include "cli/inputs.h"
#include "cli/model.h"
#include "cli/output_files.h"
#include "cli/tensor_files.h"
#include "graph/onnx/supported_ops.h"
#include "sim/host_capacity.h"
#include "sim/host_map.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"
#include "traces/trace.h"

namespace ipusim::cli {
namespace {

Destinations plan_destinations(const Arguments& arguments, std::vector<std::string> outputs,
                               const Target& target) {
  const RunFlags& flags = arguments.run;
  Destinations plan{std::move(outputs)};
  if (flags.output_folder) {
    check_writable_folder(*flags.output_folder);
    for (const std::string& file : npy_file_names(plan.outputs)) {
      plan.output_paths.push_back(path_in(*flags.output_folder, file));
    }
  }
  std::vector<std::string> paths = plan.output_paths;
  if (flags.profile) paths.push_back(*flags.profile);
  if (flags.trace) paths.push_back(*flags.trace);
  if (flags.instruction_profile) paths.push_back(*flags.instruction_profile);
  if (arguments.report) paths.push_back(*arguments.report);
  check_output_files(arguments.source, paths);
  plan.auto_report = read_engine_options();
  check_apart(
      plan.auto_report,
      {.all = paths, .profile = flags.profile, .page = arguments.report, .trace = flags.trace});

  if (flags.expect_folder) plan.expected = read_expected(*flags.expect_folder, plan.outputs);
  plan.trace.instructions_of = flags.trace_instructions;
  if (flags.trace_instructions >= target.total_tiles()) {
    fail("--trace-instructions: there is no tile {}: the tiles are 0 to {}",
         *flags.trace_instructions, target.total_tiles() - 1);
  }
  if (!flags.trace_tiles) return plan;
  try {
    plan.trace.tiles = parse_tile_list(*flags.trace_tiles, target.total_tiles());
  } catch (const Error& error) {
    fail("--trace-tiles {}: {}", *flags.trace_tiles, error.what());
  }
  return plan;
}

const EntryPoint& chosen_entry_point(const Executable& program, const RunFlags& flags) {
  const std::optional<std::string>& name = flags.entry_point;
  return program.entry_points[name ? host_map::entry_point_number(program, *name) : 0];
}

void refuse_compile_flags(const CompileFlags& flags, const std::string& path) {
  const char* flag = flags.target              ? "--target"
                     : flags.tiles             ? "--tiles"
                     : flags.ipus              ? "--ipus"
                     : flags.precision         ? "--precision"
                     : !flags.dims.empty()     ? "--dim"
                     : !flags.options.empty()  ? "--option"
                     : !flags.codelets.empty() ? "--codelet"
                                               : nullptr;
  if (flag != nullptr) {
    fail("{} cannot change '{}', which is compiled already; give it when compiling", flag, path);
  }
}

Job prepare_program(const Arguments& arguments, std::span<const std::byte> file) {
  refuse_compile_flags(arguments.compile, arguments.source);
  Job job{std::make_shared<const Executable>(deserialize(file, arguments.source))};
  std::vector<DeclaredInput> inputs;
  std::vector<std::string> outputs;
  for (const uint32_t index : chosen_entry_point(*job.program, arguments.run).streams) {
    const Stream& stream = job.program->streams[index];
    if (stream.is_input) {
      inputs.push_back({.name = stream.mapping.name,
                        .dtype = stream.mapping.type.dtype,
                        .elements = element_count(stream.mapping.type.shape)});
    } else {
      outputs.push_back(stream.mapping.name);
    }
  }
  job.inputs = read_inputs(arguments.inputs, inputs);
  check_inputs_suffice(arguments.inputs, inputs, job.inputs);
  job.destinations = plan_destinations(arguments, std::move(outputs), job.program->target);
  return job;
}

Job prepare_model(const Arguments& arguments, std::vector<std::byte> file) {
  const Target target = chosen_target(arguments.compile);
  // Neither the file nor the model is kept while compiling: each is a copy of the weights.
  onnx::Model model = parse_model(std::exchange(file, {}), arguments.source);
  onnx::check_codelets(model.proto().graph, arguments.compile.codelets);
  const std::vector<DeclaredInput> inputs = declared_inputs(model);
  Job job{.inputs = read_inputs(arguments.inputs, inputs)};
  check_inputs_suffice(arguments.inputs, inputs, job.inputs);
  const Graph graph = import_for_inputs(std::exchange(model, {}), arguments.compile, job.inputs);
  std::vector<std::string> outputs;
  for (const Port& port : graph.outputs) outputs.push_back(port.name);
  job.destinations = plan_destinations(arguments, std::move(outputs), target);
  job.program =
      std::make_shared<const Executable>(compile_showing_progress(graph, target, arguments.report));
  return job;
}

}  // namespace

Job prepare_job(const Arguments& arguments) {
  std::vector<std::byte> file = read_file(arguments.source);
  const bool is_program = is_executable_file(file) || extension_of(arguments.source) == ".ipux";
  return is_program ? prepare_program(arguments, file) : prepare_model(arguments, std::move(file));
}

RunOptions begin_run(const Arguments& arguments, Job& job) {
  const EntryPoint& entry = chosen_entry_point(*job.program, arguments.run);
  check_host_holds_streams(*job.program, entry);
  for (const uint32_t index : entry.streams) {
    const Stream& stream = job.program->streams[index];
    const HostMapping& tensor = stream.mapping;
    if (stream.is_input && !job.inputs.contains(tensor.name)) {
      job.inputs[tensor.name] = random_input(tensor.name, tensor.type, arguments.inputs.seed);
    }
  }
  return {.entry_point = entry.name, .max_cycles = arguments.run.max_cycles};
}

}  // namespace ipusim::cli
