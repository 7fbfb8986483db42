// Logs in Poplibs' format, steered by POPLIBS_LOG_LEVEL and its kin.
#pragma once

#include <string_view>

namespace ipusim {

enum class LogModule { Poplin, Popops, Popnn, Poprand, Poputil };
enum class LogLevel { Trace, Debug, Info, Warn, Err, Off };

/// Reads the environment again. Throws Error on a value that it does not know.
void configure_logging();

bool log_enabled(LogModule module, LogLevel level);

/// Writes and flushes `message`, if its level is enabled. It may hold several lines.
void log(LogModule module, LogLevel level, std::string_view message);

}  // namespace ipusim
