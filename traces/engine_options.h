// Poplar's engine options, which every front end takes. docs/traces.md lists them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "isa/executable.h"
#include "traces/run_record.h"

namespace ipusim {

using EngineOptions = std::map<std::string, std::string>;

/// The files that the `autoReport` options ask for after each run.
struct AutoReport {
  std::string directory = ".";
  bool profile = false;  ///< and the HTML report
  bool trace = false;    ///< the run must keep its slices
};

/// Reads `given`, and over them POPLAR_ENGINE_OPTIONS as it is now. Throws Error for an option
/// that it does not know, and for a directory that cannot be written.
AutoReport read_engine_options(const EngineOptions& given = {});

/// The files that a run writes anyway.
struct NamedResults {
  std::vector<std::string> all;
  /// Those among them that an automatic report may repeat.
  std::optional<std::string> profile, page, trace;
};

/// As check_apart, for the files of both.
void check_apart(const AutoReport& report, NamedResults results);

void write_auto_report(const AutoReport& report, const Executable& executable,
                       const RunRecord& record);

/// Writes report.html, if `given` or the variable asks for reports. A failure to do so joins the
/// message of a new OutOfMemoryError, so that it does not hide the first.
void write_auto_report(const EngineOptions& given, const Target& target,
                       const OutOfMemoryError& error);

}  // namespace ipusim
