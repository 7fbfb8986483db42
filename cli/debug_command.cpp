#include <utility>

#include "cli/commands.h"
#include "cli/debug_console.h"
#include "cli/job.h"

namespace ipusim::cli {

ExitStatus debug_command(const Arguments& arguments) {
  TerminalConsole console(arguments.run.commands);
  Job job = prepare_job(arguments);
  const RunOptions options = begin_run(arguments, job);
  const bool faulted = debug_program(job.program, std::move(job.inputs), options, console);
  return faulted ? ExitStatus::Faulted : ExitStatus::Success;
}

}  // namespace ipusim::cli
