// A program and its inputs, ready to run. All that can be checked is checked before the long work.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "traces/engine_options.h"

namespace ipusim::cli {

/// What is to become of a run's results.
struct Destinations {
  std::vector<std::string> outputs;
  std::vector<std::string> output_paths;  ///< one for each output, or none
  NamedTensors expected;
  TraceRequest trace;
  AutoReport auto_report;
};

struct Job {
  std::shared_ptr<const Executable> program;
  NamedTensors inputs;
  Destinations destinations;
};

/// Reads the files, and compiles if the source is a model.
Job prepare_job(const Arguments& arguments);

/// Makes up the inputs that were not given.
RunOptions begin_run(const Arguments& arguments, Job& job);

}  // namespace ipusim::cli
