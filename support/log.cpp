#include "support/log.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>

#include "support/error.h"
#include "support/paths.h"
#include "support/text.h"

namespace ipusim {
namespace {

// In the order of the enumerations.
constexpr std::array kModuleNames{"POPLIN", "POPOPS", "POPNN", "POPRAND", "POPUTIL"};
constexpr std::array kLevelNames{"TRACE", "DEBUG", "INFO", "WARN", "ERR", "OFF"};
constexpr std::array kSpdlogLevels{spdlog::level::trace, spdlog::level::debug, spdlog::level::info,
                                   spdlog::level::warn,  spdlog::level::err,   spdlog::level::off};

using Levels = std::array<LogLevel, kModuleNames.size()>;

std::string environment(const std::string& variable) {
  const char* value = std::getenv(variable.c_str());
  return value != nullptr ? value : "";
}

LogLevel level_in(const std::string& variable, LogLevel otherwise) {
  const std::string value = environment(variable);
  if (value.empty()) return otherwise;
  const auto found = std::ranges::find(kLevelNames, to_upper(value));
  if (found == kLevelNames.end()) {
    fail("{} is '{}'; use TRACE, DEBUG, INFO, WARN, ERR or OFF", variable, value);
  }
  return static_cast<LogLevel>(found - kLevelNames.begin());
}

Levels levels_in_environment() {
  const LogLevel common = level_in("POPLIBS_LOG_LEVEL", LogLevel::Off);
  Levels levels{};
  for (size_t module = 0; module < levels.size(); ++module) {
    levels[module] = level_in(fmt::format("POPLIBS_{}_LOG_LEVEL", kModuleNames[module]), common);
  }
  return levels;
}

[[noreturn]] void fail_to_log(const std::exception& error) {
  fail("POPLIBS_LOG_DEST cannot be written: {}", error.what());
}

spdlog::sink_ptr open_sink(const std::string& destination) {
  if (destination == "stdout") return std::make_shared<spdlog::sinks::stdout_sink_mt>();
  if (destination.empty() || destination == "stderr") {
    return std::make_shared<spdlog::sinks::stderr_sink_mt>();
  }
  OverwriteGuard::note_output(destination);
  try {
    return std::make_shared<spdlog::sinks::basic_file_sink_mt>(destination, /*truncate=*/false);
  } catch (const spdlog::spdlog_ex& error) {
    fail_to_log(error);
  }
}

class Logs {
 public:
  Logs() {
    for (auto& level : levels_) level = LogLevel::Off;
  }

  void configure() {
    const Levels levels = levels_in_environment();
    const std::lock_guard lock(mutex_);
    if (std::ranges::min(levels) != LogLevel::Off) {
      sink_ = open_sink(environment("POPLIBS_LOG_DEST"));
      sink_->set_formatter(std::make_unique<spdlog::pattern_formatter>(
          "%Y-%m-%dT%H:%M:%S.%fZ PL:%-9n %P.%t %L: %v", spdlog::pattern_time_type::utc));
    }
    std::ranges::copy(levels, levels_.begin());
  }

  bool enabled(LogModule module, LogLevel level) const {
    return level != LogLevel::Off && level >= levels_[static_cast<size_t>(module)];
  }

  void write(LogModule module, LogLevel level, std::string_view message) {
    const std::lock_guard lock(mutex_);
    try {
      sink_->log({kModuleNames[static_cast<size_t>(module)],
                  kSpdlogLevels[static_cast<size_t>(level)],
                  {message.data(), message.size()}});
      sink_->flush();
    } catch (const spdlog::spdlog_ex& error) {
      fail_to_log(error);
    }
  }

 private:
  std::mutex mutex_;
  spdlog::sink_ptr sink_;
  std::array<std::atomic<LogLevel>, kModuleNames.size()> levels_;
};

Logs& logs() {
  static Logs instance;
  return instance;
}

}  // namespace

void configure_logging() { logs().configure(); }

bool log_enabled(LogModule module, LogLevel level) { return logs().enabled(module, level); }

void log(LogModule module, LogLevel level, std::string_view message) {
  if (log_enabled(module, level)) logs().write(module, level, message);
}

}  // namespace ipusim
