#include "cli/debug_console.h"

#include <unistd.h>

#include <atomic>
#include <iostream>
#include <sstream>

#include "cli/terminal.h"
#include "support/files.h"
#include "support/text.h"

namespace ipusim::cli {
namespace {

constexpr std::string_view kPrompt = "(ipusim) ";

std::atomic<bool> interrupted = false;

}  // namespace

TerminalConsole::TerminalConsole(const std::optional<std::string>& path) {
  if (!path) {
    is_interactive_ = isatty(STDIN_FILENO) != 0;
    return;
  }
  name_ = *path;
  script_.emplace();
  std::istringstream text(normalize_text(read_text_file(*path)));
  for (std::string line; std::getline(text, line);) script_->push_back(line);
}

TerminalConsole::~TerminalConsole() {
  if (previous_) sigaction(SIGINT, &*previous_, nullptr);
}

std::optional<std::string> TerminalConsole::next_line() {
  ++line_;
  std::string line;
  if (!script_) {
    if (!std::getline(std::cin, line)) return std::nullopt;
    line = normalize_text(line);
    return line.substr(0, line.find('\n'));
  }
  if (script_->empty()) return std::nullopt;
  line = std::move(script_->front());
  script_->pop_front();
  return line;
}

std::optional<std::string> TerminalConsole::read() {
  if (is_interactive_ && !previous_) {
    struct sigaction action{};
    action.sa_handler = [](int) { interrupted = true; };
    action.sa_flags = SA_RESTART;
    sigaction(SIGINT, &action, &previous_.emplace());
  }
  if (is_interactive_) print_result(kPrompt);
  std::optional<std::string> line = next_line();
  interrupted = false;
  if (is_interactive_ && !line) print_result("\n");
  // A script's output reads like a conversation.
  if (!is_interactive_ && line && !line->empty() && !line->starts_with('#')) {
    print_result(fmt::format("{}{}\n", kPrompt, printable(*line)));
  }
  return line;
}

void TerminalConsole::write(std::string_view text) { print_result(text); }

void TerminalConsole::refuse(const Error& error) {
  if (!is_interactive_) fail("{}:{}: {}", name_, line_, error.what());
  print_diagnostic("error", error.what());
}

bool TerminalConsole::is_interrupted() { return interrupted; }

}  // namespace ipusim::cli
