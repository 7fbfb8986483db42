#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "isa/tile_symbols.h"
#include "sim/core/tile_observer.h"
#include "sim/fault_report.h"

namespace ipusim {

/// Follows a tile through its program, and knows the names of what it holds.
class TileGuide {
 public:
  /// `executable` must outlive it.
  TileGuide(const Executable& executable, int tile);

  void restart();

  /// For each of the supervisor's issues. Says whether a step begins there.
  bool follow(uint32_t pc);

  /// In place of the issues that it has not seen.
  void skip_to(uint32_t pc);

  const Executable& executable() const { return executable_; }
  int tile() const { return tile_; }
  const TileSymbols& symbols() const { return symbols_; }
  const std::string& name_of(const TileVariable& variable) const {
    return executable_.symbol_names[variable.name];
  }

  /// Without the type that the compiler puts after a tensor's name, as in "x f32[2,3]".
  std::string_view short_name_of(const TileVariable& variable) const;
  std::optional<DType> type_of(const TileVariable& variable) const;

  /// Where the supervisor is in the tile's main program, even during a call of a codelet.
  uint32_t position() const { return position_; }
  std::optional<uint32_t> step() const { return step_; }
  FaultSite site_of(const IssueView& issue) const {
    return {tile_, issue.worker, issue.context.cycle, issue.pc, step_};
  }

  /// "0x50008 (x+8)", by the variables that live at `position`.
  std::string describe(uint32_t address, uint32_t position) const;

 private:
  const Executable& executable_;
  int tile_;
  TileSymbols symbols_;
  CodeRange main_;
  uint32_t position_ = 0;
  std::optional<uint32_t> step_;
};

}  // namespace ipusim
