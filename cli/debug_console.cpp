#include "cli/debug_console.h"

#include <unistd.h>

#include <atomic>
#include <iostream>
#include <iterator>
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
  reads_stdin_ = false;
  add_lines(read_text_file(*path));
}

TerminalConsole::~TerminalConsole() {
  if (previous_) sigaction(SIGINT, &*previous_, nullptr);
}

void TerminalConsole::add_lines(std::string_view file) {
  std::istringstream text(normalize_text(file));
  for (std::string line; std::getline(text, line);) lines_.push_back(line);
}

std::optional<std::string> TerminalConsole::next_line() {
  ++line_;
  if (std::string text; lines_.empty() && reads_stdin_ && std::getline(std::cin, text)) {
    if (!std::cin.eof()) text += '\n';
    // UTF-16 cannot be cut into lines before it is decoded.
    if (is_utf16(text)) text.append(std::istreambuf_iterator<char>(std::cin), {});
    add_lines(text);
  }
  if (lines_.empty()) return std::nullopt;
  std::string line = std::move(lines_.front());
  lines_.pop_front();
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
