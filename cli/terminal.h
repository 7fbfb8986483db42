// Results go to stdout. Diagnostics and progress go to stderr.
#pragma once

#include <array>
#include <chrono>
#include <csignal>
#include <mutex>
#include <string_view>

namespace ipusim::cli {

/// Throws Error if stdout cannot take it.
void print_result(std::string_view text);

/// For the rest of the command, since one of its files goes to stdout.
void print_results_to_stderr();

/// "kind: message"
void print_diagnostic(std::string_view kind, std::string_view message);

/// A line that rewrites itself, shown only on a terminal and once the work has proved slow.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine();

  /// Any thread may call it, as often as it likes.
  void show(std::string_view text);

 private:
  std::mutex mutex_;
  std::chrono::steady_clock::time_point due_;
  bool enabled_;
};

/// While it lives, Ctrl-C and its kin wipe the progress line, and end the process at once.
/// A limit on the size of files gives an error, as a full disk does.
class InterruptHandler {
 public:
  InterruptHandler();
  ~InterruptHandler();
  InterruptHandler(const InterruptHandler&) = delete;
  InterruptHandler& operator=(const InterruptHandler&) = delete;

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};
  std::array<struct sigaction, kSignals.size()> previous_{};
  sighandler_t previous_at_size_limit_;
};

/// Holds back the first interrupt until it is destroyed, so that files are finished. They nest.
class Uninterrupted {
 public:
  Uninterrupted();
  ~Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
};

}  // namespace ipusim::cli
