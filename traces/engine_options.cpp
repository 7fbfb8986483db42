#include "traces/engine_options.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/files.h"
#include "support/log.h"
#include "support/paths.h"
#include "support/text.h"
#include "traces/profile.h"
#include "traces/report.h"
#include "traces/trace.h"

namespace ipusim {
namespace {

constexpr const char* kVariable = "POPLAR_ENGINE_OPTIONS";
constexpr const char* kProfileFile = "/profile.json";
constexpr const char* kTraceFile = "/trace.json";
constexpr const char* kReportFile = "/report.html";

/// The starts of names that only steer Poplar's own profiler and debugger.
constexpr std::array<std::string_view, 11> kIgnored{"autoReport.executionProfileProgramRunCount",
                                                    "autoReport.outputArchive",
                                                    "autoReport.outputDebugInfo",
                                                    "autoReport.outputLoweredVars",
                                                    "autoReport.outputSerializedGraph",
                                                    "autoReport.streamAtEachRun",
                                                    "debug.allowOutOfMemory",
                                                    "debug.computeInstrumentationLevel",
                                                    "debug.instrument",
                                                    "debug.retainDebugInformation",
                                                    "profiler."};

nlohmann::json parse_object(const std::string& text) {
  std::string reason;
  try {
    auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/true,
                                      /*ignore_comments=*/true);
    if (json.is_object()) return json;
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    reason = '\n' + printable(what.substr(what.find(' ') + 1));
  }
  fail(R"({} must be a JSON object, such as {{"autoReport.all": "true"}}, but it is {}{})",
       kVariable, printable(text), reason);
}

EngineOptions options_in_environment() {
  const char* text = std::getenv(kVariable);
  if (text == nullptr || *text == '\0') return {};
  const nlohmann::json json = parse_object(text);
  EngineOptions options;
  for (const auto& [name, value] : json.items()) {
    if (value.is_null() || value.is_structured()) {
      fail("{}: '{}' must be a string, a number, true or false, not a JSON {}", kVariable,
           printable(name), value.type_name());
    }
    options[name] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return options;
}

bool take_switch(EngineOptions& options, const std::string& name, bool otherwise) {
  const auto option = options.extract(name);
  if (!option) return otherwise;
  const std::string value = to_lower(option.mapped());
  if (value != "true" && value != "false") {
    fail("the engine option {} is '{}'; use true or false", name, printable(option.mapped()));
  }
  return value == "true";
}

void ignore_or_refuse(const std::string& name) {
  if (std::ranges::none_of(kIgnored, [&](auto start) { return name.starts_with(start); })) {
    fail(
        "the engine option '{}' is not supported; those that take effect are autoReport.all, "
        "autoReport.directory, autoReport.outputGraphProfile and autoReport.outputExecutionProfile",
        printable(name));
  }
  log(LogModule::Poputil, LogLevel::Info,
      fmt::format("Ignoring the engine option {}: it changes no result or cycle count.", name));
}

}  // namespace

AutoReport read_engine_options(const EngineOptions& given) {
  EngineOptions options = options_in_environment();
  options.insert(given.begin(), given.end());

  AutoReport report;
  const bool all = take_switch(options, "autoReport.all", false);
  report.trace = take_switch(options, "autoReport.outputExecutionProfile", all);
  report.profile = take_switch(options, "autoReport.outputGraphProfile", all) || report.trace;
  const auto directory = options.extract("autoReport.directory");
  if (directory && !directory.mapped().empty()) report.directory = directory.mapped();
  for (const auto& [name, value] : options) ignore_or_refuse(name);

  try {
    if (report.profile) {
      check_writable_folder(report.directory);
      check_writable_file(report.directory + kProfileFile);
      check_writable_file(report.directory + kReportFile);
    }
    if (report.trace) check_writable_file(report.directory + kTraceFile);
  } catch (const Error& error) {
    fail("autoReport.directory: {}", error.what());
  }
  return report;
}

void check_apart(const AutoReport& report, NamedResults results) {
  const auto add = [&](const char* file, const std::optional<std::string>& twin) {
    const std::string path = report.directory + file;
    if (!twin || destination_of(*twin) != destination_of(path)) results.all.push_back(path);
  };
  if (report.profile) {
    add(kProfileFile, results.profile);
    add(kReportFile, results.page);
  }
  if (report.trace) add(kTraceFile, results.trace);
  check_apart(results.all);
}

void write_auto_report(const AutoReport& report, const Executable& executable,
                       const RunRecord& record) {
  if (report.profile) {
    const std::string profile = profile_json(executable, record);
    write_text_file(report.directory + kProfileFile, profile);
    write_text_file(report.directory + kReportFile, report_html(profile));
  }
  if (report.trace) {
    write_text_file(report.directory + kTraceFile, trace_json(executable, record));
  }
}

void write_auto_report(const EngineOptions& given, const Target& target,
                       const OutOfMemoryError& error) {
  try {
    const AutoReport report = read_engine_options(given);
    if (!report.profile) return;
    write_text_file(report.directory + kReportFile, out_of_memory_report_html(target, error));
  } catch (const Error& second) {
    fail<OutOfMemoryError>("{}\nThere is no report: {}", error.what(), second.what());
  }
}

}  // namespace ipusim
