#pragma once

#include <string>
#include <vector>

#include "isa/assembly/program_builder.h"
#include "isa/assembly/syntax.h"

namespace ipusim::assembly {

/// A statement as one tile sees it: the tile is number `rank` of the `peers` that share it.
struct TileStatement {
  const Statement* statement = nullptr;
  int rank = 0;
  int peers = 1;
  int64_t address = 0;
  int64_t bytes = 0;
};

/// Holds the predefined symbols that are the same on every tile.
Scope target_scope(const Target& target);

/// Lays out and encodes one tile's statements. `entry_points` are all those of the program; with
/// none, the tile starts at its first instruction. `scope` holds the predefined symbols.
void assemble_tile(std::vector<TileStatement> statements, int tile, const Target& target,
                   Scope scope, const std::vector<std::string>& entry_points,
                   ProgramBuilder& program);

}  // namespace ipusim::assembly
