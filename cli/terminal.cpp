#include "cli/terminal.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "support/error.h"
#include "support/text.h"

namespace ipusim::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kQuietTime{300};
constexpr std::chrono::milliseconds kRefreshTime{100};
constexpr std::string_view kWipeLine = "\r\033[K";

std::atomic<bool> progress_is_shown = false;
std::atomic<bool> results_go_to_stderr = false;
std::atomic<int> interrupt_holders = 0;
std::atomic<int> held_signal = 0;

/// Safe in a signal handler. There is nowhere to report a failure.
void write_to_stderr(std::string_view text) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

void wipe_progress() {
  if (progress_is_shown.exchange(false)) write_to_stderr(kWipeLine);
}

/// Dying of the signal, and not just exiting, lets a shell's loop stop too.
void on_interrupt(int signal) {
  if (interrupt_holders > 0 && held_signal.exchange(signal) == 0) return;
  wipe_progress();
  write_to_stderr("interrupted\n");
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

bool stderr_is_terminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

void print_result(std::string_view text) {
  if (results_go_to_stderr) return write_to_stderr(text);
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail("cannot write to standard output: {}", std::generic_category().message(errno));
  }
}

void print_results_to_stderr() { results_go_to_stderr = true; }

void print_diagnostic(std::string_view kind, std::string_view message) {
  write_to_stderr(fmt::format("{}: {}\n", kind, message));
}

ProgressLine::ProgressLine() : due_(Clock::now() + kQuietTime), enabled_(stderr_is_terminal()) {}

ProgressLine::~ProgressLine() { wipe_progress(); }

void ProgressLine::show(std::string_view text) {
  if (!enabled_) return;
  const std::lock_guard lock(mutex_);
  if (Clock::now() < due_) return;
  due_ = Clock::now() + kRefreshTime;
  progress_is_shown = true;
  // The cursor goes back to the margin, so that a log line overwrites this one.
  write_to_stderr(fmt::format("{}{:.78}\r", kWipeLine, printable(text)));
}

InterruptHandler::InterruptHandler() : previous_at_size_limit_(std::signal(SIGXFSZ, SIG_IGN)) {
  struct sigaction action{};
  action.sa_handler = on_interrupt;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &previous_[i]);
    // Under nohup or in the background, the signal is meant to stay ignored.
    if (previous_[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &action, nullptr);
  }
}

InterruptHandler::~InterruptHandler() {
  std::signal(SIGXFSZ, previous_at_size_limit_);
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
}

Uninterrupted::Uninterrupted() { ++interrupt_holders; }

Uninterrupted::~Uninterrupted() {
  if (--interrupt_holders > 0) return;
  if (const int signal = held_signal.exchange(0)) on_interrupt(signal);
}

}  // namespace ipusim::cli
