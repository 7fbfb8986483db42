#include <utility>

#include "cli/commands.h"
#include "cli/expect.h"
#include "cli/job.h"
#include "cli/terminal.h"
#include "sim/check/checker.h"
#include "sim/debug/instruction_profile.h"
#include "support/error.h"
#include "support/files.h"
#include "support/npy.h"
#include "support/text.h"
#include "traces/profile.h"
#include "traces/report.h"
#include "traces/summary.h"
#include "traces/trace.h"

namespace ipusim::cli {
namespace {

/// The tools that watch each instruction.
struct Watchers {
  std::optional<Checker> checker;
  std::optional<InstructionProfile> profile;

  /// Returns how many there were.
  int64_t print_findings() {
    if (!checker) return 0;
    const std::vector<Finding> findings = checker->take_findings();
    for (const Finding& finding : findings) print_diagnostic("check", finding.text);
    return std::ssize(findings);
  }
};

RunResult simulate(const Arguments& arguments, Job& job, Watchers& watchers) {
  RunOptions options = begin_run(arguments, job);
  options.record_tiles = arguments.run.trace || job.destinations.auto_report.trace;
  options.trace = job.destinations.trace;
  if (arguments.run.check) watchers.checker.emplace(*job.program).attach(options);
  if (arguments.run.instruction_profile) watchers.profile.emplace(*job.program).attach(options);
  try {
    ProgressLine progress;
    options.on_progress = [&](int64_t cycle) {
      progress.show("simulating: cycle " + with_commas(cycle));
    };
    return Device(job.program, arguments.run.device).run(std::move(job.inputs), options);
  } catch (const Fault&) {
    watchers.print_findings();  // they may explain it
    throw;
  }
}

/// Every file comes before any words, which a closed pipe cuts short.
void write_results(const Arguments& arguments, const Job& job, const RunResult& result,
                   const Watchers& watchers) {
  const Uninterrupted uninterrupted;
  const RunFlags& flags = arguments.run;
  const Destinations& plan = job.destinations;
  for (size_t i = 0; i < plan.output_paths.size(); ++i) {
    write_npy(plan.output_paths[i], result.outputs.at(plan.outputs[i]));
  }
  if (flags.profile || arguments.report) {
    const std::string profile = profile_json(*job.program, result.record);
    if (flags.profile) write_text_file(*flags.profile, profile);
    if (arguments.report) write_text_file(*arguments.report, report_html(profile));
  }
  if (flags.trace) write_text_file(*flags.trace, trace_json(*job.program, result.record));
  if (watchers.profile) write_text_file(*flags.instruction_profile, watchers.profile->listing());
  write_auto_report(plan.auto_report, *job.program, result.record);
  if (!flags.trace) return;
  for (const std::string& text : trace_warnings(result.record)) print_diagnostic("warning", text);
}

ExitStatus report_outputs(const Destinations& plan, const NamedTensors& outputs,
                          const Tolerance& tolerance) {
  ExitStatus status = ExitStatus::Success;
  for (size_t i = 0; i < plan.outputs.size(); ++i) {
    const std::string& name = plan.outputs[i];
    const HostTensor& output = outputs.at(name);
    std::string line = fmt::format("Output '{}' {}", printable(name), to_string(output.type));
    if (!plan.output_paths.empty()) line += " in " + plan.output_paths[i];
    if (plan.expected.contains(name)) {
      const Comparison comparison = compare(output, plan.expected.at(name), tolerance);
      if (!comparison.matches) status = ExitStatus::Differs;
      line += " " + comparison.report;
    }
    print_result(line + '\n');
  }
  return status;
}

}  // namespace

ExitStatus run_command(const Arguments& arguments) {
  Job job = prepare_job(arguments);
  Watchers watchers;
  const RunResult result = simulate(arguments, job, watchers);
  const int64_t findings = watchers.print_findings();
  write_results(arguments, job, result, watchers);
  if (!result.unsent_outputs.empty()) {
    print_diagnostic("warning",
                     fmt::format("these outputs are zeros, as the program never sent them: {}. Put "
                                 "their transfer's number (by default 1) in $HOST_TRANSFER, and "
                                 "then `sync host`",
                                 quoted_list(result.unsent_outputs)));
  }
  print_result(run_summary(*job.program, result.record));
  if (arguments.run.profile) print_result(fmt::format("Profile: {}\n", *arguments.run.profile));
  if (arguments.run.trace) print_result(fmt::format("Trace: {}\n", *arguments.run.trace));
  if (watchers.profile) {
    print_result(fmt::format("Instruction profile: {}\n", *arguments.run.instruction_profile));
  }
  if (arguments.report) print_result(fmt::format("Report: {}\n", *arguments.report));
  if (watchers.checker) print_result(fmt::format("Check: {}\n", counted(findings, "report")));
  const ExitStatus status =
      report_outputs(job.destinations, result.outputs, arguments.run.tolerance);
  return findings > 0 ? ExitStatus::Faulted : status;
}

}  // namespace ipusim::cli
