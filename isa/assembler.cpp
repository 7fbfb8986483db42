// Each tile is assembled by itself, from the groups of statements that name it.
#include "isa/assembler.h"

#include <algorithm>
#include <numeric>

#include "isa/assembly/program_builder.h"
#include "isa/assembly/syntax.h"
#include "isa/assembly/tile_assembler.h"
#include "support/text.h"

namespace ipusim {
namespace {

using namespace assembly;

/// Tile ranges may use the constants that come before the first `.tiles`.
Scope range_scope(const TileGroup& preamble, const Target& target) {
  Scope scope = target_scope(target);
  for (const Statement& statement : preamble.statements) {
    const auto* definition = std::get_if<Definition>(&statement.content);
    if (definition && definition->value) scope.declare(definition->name, &*definition->value);
  }
  return scope;
}

/// In order, each once.
std::vector<int> tiles_of(const TileGroup& group, Scope& scope, int tile_count) {
  std::vector<int> tiles(group.ranges.empty() ? tile_count : 0);
  std::iota(tiles.begin(), tiles.end(), 0);
  for (const TileRange& range : group.ranges) {
    const int64_t first = scope.evaluate(range.first, std::nullopt);
    const int64_t last = scope.evaluate(range.last, std::nullopt);
    if (first < 0) fail_at(range.first.at, "there is no tile {}; write a range as 0..3", first);
    if (last >= tile_count) {
      fail_at(range.last.at, "there is no tile {}: the target has {}", last,
              counted(tile_count, "tile"));
    }
    for (int64_t tile = first; tile <= last; ++tile) tiles.push_back(static_cast<int>(tile));
  }
  std::ranges::sort(tiles);
  tiles.erase(std::unique(tiles.begin(), tiles.end()), tiles.end());
  return tiles;
}

struct Membership {
  const TileGroup* group;
  int rank;
  int peers;
};

std::vector<std::vector<Membership>> groups_by_tile(const std::vector<TileGroup>& groups,
                                                    const Target& target) {
  std::vector<std::vector<Membership>> memberships(target.total_tiles());
  Scope scope = range_scope(groups.front(), target);
  for (const TileGroup& group : groups) {
    const std::vector<int> tiles = tiles_of(group, scope, target.total_tiles());
    const auto peers = static_cast<int>(tiles.size());
    for (int rank = 0; rank < peers; ++rank)
      memberships[tiles[rank]].push_back({&group, rank, peers});
  }
  return memberships;
}

std::vector<TileStatement> statements_of(const std::vector<Membership>& memberships) {
  std::vector<TileStatement> statements;
  for (const auto& [group, rank, peers] : memberships) {
    for (const Statement& statement : group->statements) {
      statements.push_back({&statement, rank, peers});
    }
  }
  return statements;
}

std::vector<std::string> entry_point_names(const std::vector<TileGroup>& groups) {
  std::vector<std::string> names;
  for (const TileGroup& group : groups) {
    for (const Statement& statement : group.statements) {
      const auto* entry = std::get_if<Entry>(&statement.content);
      if (entry && std::ranges::count(names, entry->name) == 0) names.push_back(entry->name);
    }
  }
  return names;
}

}  // namespace

Executable assemble(std::string_view source, const Target& target, const std::string& source_name) {
  const std::string text = normalize_text(source);
  TokenStream tokens(text, source_name);
  const std::vector<TileGroup> groups = parse_source(tokens);
  const std::vector<std::string> entry_points = entry_point_names(groups);
  const auto memberships = groups_by_tile(groups, target);

  ProgramBuilder builder(target, entry_points);
  for (int tile = 0; tile < target.total_tiles(); ++tile) {
    try {
      assemble_tile(statements_of(memberships[tile]), tile, target, entry_points, builder);
    } catch (const Error& error) {
      if (target.total_tiles() == 1) throw;
      fail("{} (for tile {})", error.what(), tile);
    }
  }
  Executable program = std::move(builder).finish();
  if (std::ranges::none_of(program.blobs, &Blob::is_code)) {
    fail_at(tokens.peek().at, "the program has no instructions");
  }
  validate(program);
  return program;
}

}  // namespace ipusim
