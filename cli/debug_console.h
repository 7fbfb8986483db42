#pragma once

#include <csignal>
#include <deque>
#include <optional>
#include <string>

#include "sim/debug/debugger.h"

namespace ipusim::cli {

/// Takes the debugger's commands from a file or from stdin. A wrong one is an Error unless someone
/// has typed it at a terminal. While it lives, Ctrl-C there stops the run and not the process.
class TerminalConsole final : public DebugConsole {
 public:
  explicit TerminalConsole(const std::optional<std::string>& path);
  ~TerminalConsole() override;
  TerminalConsole(const TerminalConsole&) = delete;
  TerminalConsole& operator=(const TerminalConsole&) = delete;

  std::optional<std::string> read() override;
  void write(std::string_view text) override;
  void refuse(const Error& error) override;
  bool is_interrupted() override;

 private:
  void add_lines(std::string_view file);
  std::optional<std::string> next_line();

  std::deque<std::string> lines_;
  bool reads_stdin_ = true;
  std::string name_ = "stdin";
  int line_ = 0;
  bool is_interactive_ = false;
  std::optional<struct sigaction> previous_;
};

}  // namespace ipusim::cli
