// Every command but `run` and `debug`.
#include "cli/commands.h"

#include <fmt/core.h>

#include <filesystem>

#include "cli/model.h"
#include "cli/output_files.h"
#include "cli/tensor_files.h"
#include "cli/terminal.h"
#include "isa/assembler.h"
#include "isa/disassembler.h"
#include "support/files.h"
#include "support/text.h"
#include "traces/diff.h"
#include "traces/profile_reader.h"
#include "traces/report.h"
#include "traces/summary.h"

namespace ipusim::cli {
namespace {

void save_program(const Executable& program, const std::string& path) {
  const std::vector<std::byte> file = serialize(program);
  const Uninterrupted uninterrupted;
  write_file(path, {file});
  print_result(fmt::format("Wrote {}: {}, for {} with {}\n{}", path,
                           counted(std::ssize(file), "byte"), printable(program.target.name),
                           size_summary(program.target), memory_summary(program)));
}

/// A listing brings its own target.
void check_flags_agree(const Arguments& arguments, const Target& target) {
  const auto refuse = [&](std::string_view flag) {
    fail("'{}' is the listing of a program for {} with {}; leave out {}", arguments.source,
         printable(target.name), size_summary(target), flag);
  };
  CompileFlags flags = arguments.compile;
  if (flags.tiles.value_or(target.tiles) != target.tiles) refuse("--tiles");
  if (flags.ipus.value_or(target.ipus) != target.ipus) refuse("--ipus");
  if (!flags.target || chosen_target(flags) == target) return;
  flags.tiles = target.tiles;
  flags.ipus = target.ipus;
  if (chosen_target(flags) != target) refuse("--target");
}

}  // namespace

void compile_command(const Arguments& arguments) {
  std::vector<std::string> paths{arguments.destination};
  if (arguments.report) paths.push_back(*arguments.report);
  check_output_files(arguments.source, paths);
  const Target target = chosen_target(arguments.compile);
  const onnx::Model model = parse_model(read_file(arguments.source), arguments.source);
  NamedTensors inputs = read_inputs(arguments.inputs, declared_inputs(model));
  const Graph graph = import_for_inputs(model, arguments.compile, inputs);
  const Executable program = compile_showing_progress(graph, target, arguments.report);
  const Uninterrupted uninterrupted;
  // Files come before words, which a closed pipe cuts short.
  if (arguments.report) write_text_file(*arguments.report, memory_report_html(program));
  save_program(program, arguments.destination);
  if (arguments.report) print_result(fmt::format("Report: {}\n", *arguments.report));
}

void asm_command(const Arguments& arguments) {
  check_output_files(arguments.source, {&arguments.destination, 1});
  const Target target = chosen_target(arguments.compile);
  const Executable program = assemble(read_text_file(arguments.source), target, arguments.source);
  check_flags_agree(arguments, program.target);
  save_program(program, arguments.destination);
}

void disasm_command(const Arguments& arguments) {
  print_result(
      disassemble(deserialize(read_file(arguments.source), arguments.source), arguments.tile));
}

void targets_command(const Arguments& arguments) {
  if (!arguments.source.empty()) {
    const std::string json = to_json(load_target(arguments.source));
    return print_result(json.ends_with('\n') ? json : json + '\n');
  }
  for (const std::string& name : target_presets()) {
    const Target target = load_target(name);
    print_result(fmt::format("{:<6}{} tiles of {} KiB at {:g} GHz\n", name, target.tiles,
                             target.tile_bytes / 1024, target.clock_hz / 1e9));
  }
}

void report_command(const Arguments& arguments) {
  const std::string profile = read_profile(arguments.source);
  const std::string path = arguments.report.value_or(
      std::filesystem::path(arguments.source).replace_extension(".html").string());
  check_output_files(arguments.source, {&path, 1});
  save_report(path, report_html(profile));
}

void diff_command(const Arguments& arguments) {
  const std::string before = read_profile(arguments.source);
  print_result(diff_profiles(before, read_profile(arguments.other)));
}

}  // namespace ipusim::cli
