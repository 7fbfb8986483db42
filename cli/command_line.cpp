// The only file that sees CLI11.
#include "cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>
#include <limits>
#include <sstream>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "support/error.h"
#include "support/paths.h"

namespace ipusim {
namespace {

using namespace cli;

constexpr int kMostThreads = 1024;

/// CLI11's own conversions read 010 as octal, and let large numbers wrap.
template <typename Number>
Number parse_number(const std::string& flag, std::string_view text, Number least,
                    Number most = std::numeric_limits<Number>::max()) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc{} && end == text.data() + text.size() && number >= least &&
      number <= most) {
    return number;
  }
  const bool is_open =
      most == std::numeric_limits<Number>::max() && error != std::errc::result_out_of_range;
  fail("{} must be a {} from {} {}, not '{}'", flag,
       std::is_integral_v<Number> ? "whole number" : "number", least,
       is_open ? "up" : fmt::format("to {}", most), text);
}

/// Declares the flags of one command.
class Flags {
 public:
  Flags(CLI::App& app, const std::string& name, const std::string& help)
      : command_(*app.add_subcommand(name, help)) {}

  CLI::App& command() const { return command_; }

  CLI::Option* value(const std::string& flag, const std::string& shape, const std::string& help,
                     const std::function<void(const std::string&)>& use) {
    return command_.add_option_function<std::string>(flag, use, help)->type_name(shape);
  }

  template <typename Text>
  CLI::Option* text(const std::string& flag, const std::string& shape, const std::string& help,
                    Text& place) {
    return value(flag, shape, help, [&place](const std::string& given) { place = given; });
  }

  template <typename Number, typename Place>
  CLI::Option* number(const std::string& flag, const std::string& help, Place& place, Number least,
                      Number most = std::numeric_limits<Number>::max()) {
    return value(
        flag, std::is_integral_v<Number> ? "N" : "X", help,
        [=, &place](const std::string& given) { place = parse_number(flag, given, least, most); });
  }

  void repeated(const std::string& flag, const std::string& shape, const std::string& help,
                const std::function<void(const std::string&)>& use) {
    const auto use_all = [use](const std::vector<std::string>& all) {
      for (const std::string& given : all) use(given);
      return true;
    };
    command_.add_option(flag, CLI::callback_t(use_all), help)
        ->type_name(shape)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }

  template <typename Value, typename Parse>
  void assignments(const std::string& flag, const std::string& shape, const std::string& help,
                   std::map<std::string, Value>& place, Parse parse) {
    repeated(flag, shape, help, [=, &place](const std::string& given) {
      const size_t equals = given.find('=');
      if (equals == 0 || equals == std::string::npos)
        fail("{} takes {}, not '{}'", flag, shape, given);
      const std::string key = given.substr(0, equals);
      if (!place.emplace(key, parse(key, given.substr(equals + 1))).second) {
        fail("{} gives '{}' twice", flag, key);
      }
    });
  }

 private:
  CLI::App& command_;
};

void add_target_flags(Flags& flags, CompileFlags& compile) {
  flags.text("--target", "NAME|FILE.json", "The machine: a preset or a target file (default mk2)",
             compile.target);
  flags.number("--tiles", "Tiles on a chip", compile.tiles, int64_t{1});
  flags.number("--ipus", "Chips, joined by IPU-Links", compile.ipus, 1, kMaxIpus);
}

void add_compile_flags(Flags& flags, CompileFlags& compile) {
  add_target_flags(flags, compile);
  flags.assignments("--dim", "NAME=N", "Fix a symbolic dimension", compile.dims,
                    [](const std::string& name, const std::string& size) {
                      return parse_number("--dim " + name, size, int64_t{0});
                    });
  flags.assignments("--option", "KEY=VALUE", "A Poplibs convolution option for the whole model",
                    compile.options,
                    [](const std::string&, const std::string& value) { return value; });
  flags.assignments("--codelet", "TYPE=FILE.s", "The assembly of an elementwise custom op",
                    compile.codelets,
                    [](const std::string&, const std::string& path) { return path; });
  flags.text("--precision", "fp16", "Run an f32 model in f16; inputs and outputs stay f32",
             compile.precision);
}

void add_input_flag(Flags& flags, InputFlags& inputs, const std::string& help) {
  flags.repeated("--input", "NAME=FILE", help,
                 [&inputs](const std::string& given) { inputs.files.push_back(given); });
}

void add_input_flags(Flags& flags, InputFlags& inputs) {
  add_input_flag(flags, inputs, "One input, as .npy, .npz or ONNX .pb");
  flags.text("--inputs", "DIR|FILE.npz", "Inputs as NAME.npy, or input_0.pb and so on",
             inputs.folder);
  flags.command().add_flag("--random-inputs", inputs.random,
                           "Make up the inputs that are not given");
  flags.number("--seed", "The seed of --random-inputs (default 0)", inputs.seed, uint64_t{0});
}

void add_result_flags(Flags& flags, RunFlags& run) {
  flags.text("--output-dir", "DIR", "Write each output there as NAME.npy", run.output_folder);
  CLI::Option* expect =
      flags.text("--expect", "DIR|FILE.npz", "Compare with NAME.npy, or output_0.pb and so on",
                 run.expect_folder);
  flags
      .number("--rtol", "Relative tolerance (default 1e-3; f16: 1e-2)", run.tolerance.relative, 0.0)
      ->needs(expect);
  flags
      .number("--atol", "Absolute tolerance (default 1e-5; f16: 1e-3)", run.tolerance.absolute, 0.0)
      ->needs(expect);
  flags.text("--profile", "FILE", "Write the JSON profile", run.profile);
  flags.text("--instruction-profile", "FILE", "Write each codelet's listing, with its slots",
             run.instruction_profile);
  CLI::Option* trace = flags.text("--trace", "FILE", "Write a JSON trace for Perfetto", run.trace);
  flags
      .text("--trace-tiles", "all|0-15,64",
            "The tiles to trace (default: a sample with the slowest)", run.trace_tiles)
      ->needs(trace);
  flags
      .number("--trace-instructions", "Trace each instruction of this tile too",
              run.trace_instructions, 0)
      ->type_name("TILE")
      ->needs(trace);
}

void add_entry_flags(Flags& flags, RunFlags& run) {
  flags.number("--max-cycles", "Fault if the run takes longer", run.max_cycles, int64_t{1});
  flags.text("--entry", "NAME", "The entry point to run (default: the first)", run.entry_point);
}

void add_simulator_flags(Flags& flags, RunFlags& run) {
  flags.value("--engine", "fast|reference", "Both give the same bits and cycles (default fast)",
              [&run](const std::string& name) {
                if (name != "fast" && name != "reference") {
                  fail("--engine must be fast or reference, not '{}'", name);
                }
                run.device.engine = name == "fast" ? EngineKind::Fast : EngineKind::Reference;
              });
  flags.number("--threads", "Host threads that simulate (default: one for each core)",
               run.device.threads, 1, kMostThreads);
  flags.command().add_flag("--check", run.check,
                           "Report unwritten memory, races, stray writes, NaNs and f16 overflow");
  add_entry_flags(flags, run);
}

void add_commands(CLI::App& app, Arguments& arguments, ExitStatus& status) {
  Flags run(app, "run", "Run a model or a compiled program");
  run.text("model", "FILE", "MODEL.onnx or PROGRAM.ipux", arguments.source)->required();
  add_compile_flags(run, arguments.compile);
  add_input_flags(run, arguments.inputs);
  add_result_flags(run, arguments.run);
  run.text("--report", "FILE", "Write the HTML report, even if the model does not fit",
           arguments.report);
  add_simulator_flags(run, arguments.run);
  run.command().callback([&] { status = run_command(arguments); });

  Flags debug(app, "debug", "Run a model or a program under the debugger");
  debug.text("model", "FILE", "MODEL.onnx or PROGRAM.ipux", arguments.source)->required();
  debug.text("-x,--commands", "FILE", "Take the commands from this file, and not from stdin",
             arguments.run.commands);
  add_compile_flags(debug, arguments.compile);
  add_input_flags(debug, arguments.inputs);
  add_entry_flags(debug, arguments.run);
  debug.command().callback([&] { status = debug_command(arguments); });

  Flags compile(app, "compile", "Compile a model to a program");
  compile.text("model", "FILE", "MODEL.onnx", arguments.source)->required();
  compile.text("-o,--output", "FILE", "PROGRAM.ipux", arguments.destination)->required();
  add_compile_flags(compile, arguments.compile);
  add_input_flag(compile, arguments.inputs,
                 "An input whose shape, or shape-fixing value, to compile for");
  compile.text("--report", "FILE", "Write an HTML report of memory, even if the model does not fit",
               arguments.report);
  compile.command().callback([&] { compile_command(arguments); });

  Flags assemble(app, "asm", "Assemble a program");
  assemble.text("source", "FILE", "SOURCE.s", arguments.source)->required();
  assemble.text("-o,--output", "FILE", "PROGRAM.ipux", arguments.destination)->required();
  add_target_flags(assemble, arguments.compile);
  assemble.command().callback([&] { asm_command(arguments); });

  Flags disassemble(app, "disasm", "List a program, as text that assembles to the same file");
  disassemble.text("program", "FILE", "PROGRAM.ipux", arguments.source)->required();
  disassemble.number("--tile", "List only what one tile holds", arguments.tile, 0);
  disassemble.command().callback([&] { disasm_command(arguments); });

  Flags report(app, "report", "Turn a profile into an HTML report");
  report.text("profile", "FILE", "PROFILE.json", arguments.source)->required();
  report.text("-o,--output", "FILE", "REPORT.html (default: the profile's path with .html)",
              arguments.report);
  report.command().callback([&] { report_command(arguments); });

  Flags diff(app, "diff", "Show what changed between two profiles, op by op");
  diff.text("before", "FILE", "A.json", arguments.source)->required();
  diff.text("after", "FILE", "B.json", arguments.other)->required();
  diff.command().callback([&] { diff_command(arguments); });

  Flags targets(app, "targets", "List the preset targets, or print one as JSON");
  targets.text("name", "NAME|FILE.json", "A preset or a target file", arguments.source);
  targets.command().callback([&] { targets_command(arguments); });

  // The Python package's command takes this one before it comes here.
  Flags sweep(app, "sweep", "Run a model over a grid of machines and options (needs Python)");
  sweep.command().prefix_command()->set_help_flag();
  sweep.command().callback([] {
    fail(
        "sweeps come with the Python package: after 'pip install .', use its 'ipusim sweep'; "
        "in a checkout, run 'scripts/setup' and then '.venv/bin/python -m ipusim sweep'");
  });
}

ExitStatus parse_and_run(int argc, char** argv) {
  CLI::App app("A bit-accurate, cycle-counting simulator of the Graphcore IPU", "ipusim");
  app.set_version_flag("--version", "ipusim " IPUSIM_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(32);
  app.footer(
      "Exit status: 0 success, 1 --expect differs, 2 bad input, 3 a fault or a --check report.");
  Arguments arguments;
  ExitStatus status = ExitStatus::Success;
  add_commands(app, arguments, status);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream help_or_version;
    app.exit(request, help_or_version);
    print_result(help_or_version.str());
    return ExitStatus::Success;
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> commands = app.get_subcommands();
    fail("{}\nTry 'ipusim {}--help'.", error.what(),
         commands.empty() ? "" : commands[0]->get_name() + " ");
  }
  if (app.get_subcommands().empty()) fail("no command was given\n\n{}", app.help());
  return status;
}

int report(ExitStatus status, std::string_view kind, std::string_view message) {
  print_diagnostic(kind, message);
  return static_cast<int>(status);
}

}  // namespace

int run_command_line(int argc, char** argv) {
  const InterruptHandler interrupts;
  const OverwriteGuard overwrites;
  try {
    return static_cast<int>(parse_and_run(argc, argv));
  } catch (const Fault& fault) {
    return report(ExitStatus::Faulted, "fault", fault.what());
  } catch (const Error& error) {
    return report(ExitStatus::BadInput, "error", error.what());
  } catch (const std::bad_alloc&) {
    return report(ExitStatus::BadInput, "error", "this computer ran out of memory");
  } catch (const std::exception& error) {
    return report(ExitStatus::Bug, "internal error (a bug in ipusim)", error.what());
  }
}

}  // namespace ipusim
