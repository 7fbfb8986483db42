// Finds the mistakes that a tile lets pass in silence. docs/debugging.md describes them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sim/device.h"

namespace ipusim {

enum class CheckKind : uint8_t { Unwritten, Race, StrayWrite, Nan, HalfOverflow };

/// "unwritten memory", "race", "stray write", "NaN" or "f16 overflow"
std::string_view to_string(CheckKind kind);

struct Finding {
  CheckKind kind = CheckKind::Unwritten;
  int tile = 0;
  int worker = 0;  ///< -1 for the supervisor
  int64_t cycle = 0;
  std::string op;  ///< these three are empty if the program does not say
  std::string codelet;
  std::string source;
  std::string text;  ///< the whole report
};

/// It remembers what memory has been written, so it must see every run of one device.
class Checker {
 public:
  /// `executable` must outlive it.
  explicit Checker(const Executable& executable);
  ~Checker();

  void attach(RunOptions& options);

  /// The host has written this one of the executable's variables.
  void note_written(const std::string& variable);

  /// Since the last call, by cycle: one for each kind, op and source line, but only the first NaN
  /// and the first overflow. A run that faulted has them too.
  std::vector<Finding> take_findings();

 private:
  struct Tiles;
  std::unique_ptr<Tiles> tiles_;
};

}  // namespace ipusim
