// Runs a program under commands. docs/debugging.md lists them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sim/device.h"
#include "support/error.h"

namespace ipusim {

/// Where commands come from and answers go. An exception from it ends the run.
class DebugConsole {
 public:
  virtual ~DebugConsole() = default;

  /// Nothing if there are no more, which ends the run.
  virtual std::optional<std::string> read() = 0;
  virtual void write(std::string_view text) = 0;
  /// The last command was wrong.
  virtual void refuse(const Error& error) = 0;
  /// Whether the user has asked to stop the run since the last `read`.
  virtual bool is_interrupted() = 0;
};

/// Stops before the first instruction. Says whether the program faulted.
bool debug_program(const std::shared_ptr<const Executable>& executable, NamedTensors inputs,
                   RunOptions options, DebugConsole& console);

}  // namespace ipusim
