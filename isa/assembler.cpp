// Each tile is assembled by itself, from the groups of statements that name it.
#include "isa/assembler.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "isa/assembly/expander.h"
#include "isa/assembly/limits.h"
#include "isa/assembly/listing.h"
#include "isa/assembly/program_builder.h"
#include "isa/assembly/syntax.h"
#include "isa/assembly/tile_assembler.h"
#include "support/files.h"
#include "support/text.h"

namespace ipusim {
namespace {

using namespace assembly;

/// Hands out the statements of each tile in turn, in time that follows their number.
class TileWalk {
 public:
  explicit TileWalk(const TileGroups& groups) : groups_(groups), ranks_(groups.size()) {
    for (size_t group = 0; group < groups.size(); ++group) {
      if (groups[group].statements.empty()) continue;
      for (const auto& [first, last] : groups[group].ranges) {
        changes_.emplace(first, group);
        changes_.emplace(last + 1, group);
      }
    }
  }

  std::vector<TileStatement> next_tile() {
    for (auto [change, end] = changes_.equal_range(tile_++); change != end; ++change) {
      if (open_.erase(change->second) == 0) open_.insert(change->second);
    }
    std::vector<TileStatement> statements;
    for (const size_t group : open_) {
      const int rank = ranks_[group]++;
      for (const Statement& statement : groups_[group].statements) {
        statements.push_back({&statement, rank, groups_[group].tile_count});
      }
    }
    return statements;
  }

 private:
  const TileGroups& groups_;
  std::multimap<int, size_t> changes_;  ///< the groups that begin or end before each tile
  std::set<size_t> open_;
  std::vector<int> ranks_;
  int tile_ = 0;
};

void check_amount_of_work(const TileGroups& groups) {
  int64_t total = 0;
  for (const TileGroup& group : groups) {
    for (const Statement& statement : group.statements) {
      total += group.tile_count;
      if (total <= kMostTileStatements) continue;
      fail_at(statement.at, "the tiles have more than {} statements in all; use fewer, with .tiles",
              with_commas(kMostTileStatements));
    }
  }
}

std::vector<std::string> entry_point_names(const TileGroups& groups) {
  std::vector<std::string> names;
  for (const TileGroup& group : groups) {
    for (const Statement& statement : group.statements) {
      const auto* entry = std::get_if<Entry>(&statement.content);
      if (entry && std::ranges::count(names, entry->name) == 0) names.push_back(entry->name);
      if (names.size() > kMostEntryPoints) {
        fail_at(statement.at, "there are more than {} entry points", with_commas(kMostEntryPoints));
      }
    }
  }
  return names;
}

/// Code with no name goes by the file of its first instruction, which may be one of macros.
void name_code(Executable& program, std::string_view source_name) {
  const std::string_view file = source_name.substr(source_name.rfind('/') + 1);
  for (Blob& blob : program.blobs) {
    const std::vector<std::string>& files = blob.source.files;
    if (std::ranges::find(files, file) != files.end() && files.front() != file) {
      blob.name = file.substr(0, file.rfind('.'));
    }
  }
}

Executable assemble_source(TokenStream tokens, const Target& target, std::string_view source_name,
                           const IncludeReader& read_include) {
  Expander expander(std::move(tokens), read_include);
  const TileGroups groups = parse_source(expander, target_scope(target), target.total_tiles());
  check_amount_of_work(groups);
  const std::vector<std::string> entry_points = entry_point_names(groups);

  ProgramBuilder builder(target, entry_points);
  TileWalk walk(groups);
  for (int tile = 0; tile < target.total_tiles(); ++tile) {
    Scope scope = target_scope(target);
    scope.predefine("TILE", tile);
    scope.predefine("IPU", target.ipu_of(tile));
    try {
      assemble_tile(walk.next_tile(), tile, target, std::move(scope), entry_points, builder);
    } catch (const Error& error) {
      if (target.total_tiles() == 1) throw;
      const std::string_view message = error.what();
      const size_t line_end = std::min(message.find('\n'), message.size());
      fail("{} (for tile {}){}", message.substr(0, line_end), tile, message.substr(line_end));
    }
  }
  Executable program = std::move(builder).finish();
  if (std::ranges::none_of(program.blobs, &Blob::is_code)) {
    fail_at(expander.tokens().peek().at, "the program has no instructions");
  }
  name_code(program, source_name);
  return program;
}

}  // namespace

std::string read_included_file(const std::string& path) {
  std::error_code error;  // reading a missing file reports it
  if (std::filesystem::is_other(path, error)) {
    fail("cannot include '{}': it is not an ordinary file", printable(path));
  }
  if (std::filesystem::file_size(path, error) > kMostIncludedBytes && !error) {
    fail("cannot include '{}': it has more than {} MiB", printable(path), kMostIncludedBytes >> 20);
  }
  return read_text_file(path);
}

Executable assemble(std::string_view source, const Target& target, const std::string& source_name,
                    const IncludeReader& read_include) {
  const std::string text = normalize_text(source);
  TokenStream tokens(text, {source_name});
  tokens.next_statement();
  Executable program = tokens.accept_word(kListingDirective)
                           ? read_listing(tokens)
                           : assemble_source(std::move(tokens), target, source_name, read_include);
  try {
    validate(program);
  } catch (const Error& error) {
    fail("{}: {}", printable(source_name), error.what());
  }
  return program;
}

Blob assemble_codelet(std::string_view source, const Target& target, const std::string& source_name,
                      const std::map<std::string, int64_t>& symbols,
                      const IncludeReader& read_include) {
  Scope scope = target_scope(target);
  scope.make_relocatable();
  for (const auto& [name, value] : symbols) scope.reserve(name, value);
  scope.withhold_tile("a codelet is shared by tiles; pass the number in the vertex's state");

  const std::string text = normalize_text(source);
  Expander expander({text, {source_name}}, read_include);
  const TileGroups groups = parse_source(expander, scope, 1);

  Target one_tile = target;
  one_tile.ipus = one_tile.tiles = 1;
  ProgramBuilder builder(one_tile, {});
  assemble_tile(TileWalk(groups).next_tile(), 0, one_tile, std::move(scope), {}, builder);
  Executable program = std::move(builder).finish();
  if (program.blobs.empty())
    fail_at(expander.tokens().peek().at, "the codelet has no instructions");
  return std::move(program.blobs.front());
}

}  // namespace ipusim
