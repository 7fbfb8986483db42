#include "codegen/ops/scopes/overwrite.h"

#include <algorithm>
#include <unordered_set>

#include "codegen/layout/redistribution.h"

namespace ipusim {

void overwrite(Program& program, const std::vector<Overwrite>& writes, const std::string& role) {
  std::vector<Overwrite> changes;
  std::unordered_set<VariableId> changed;
  for (const Overwrite& write : writes) {
    if (write.from->pieces == write.to->pieces) continue;
    changes.push_back(write);
    for (const Piece& piece : write.to->pieces) changed.insert(piece.variable);
  }

  Redistribution saves(program);
  Redistribution moves(program);
  for (const auto [from, to] : changes) {
    Layout places;
    std::vector<Address> addresses;
    for (const Piece& piece : to->pieces) {
      addresses.push_back({piece.variable, 0});
      places.push_back({program.tile_of(addresses.back()), {piece}});
    }
    const auto is_changed = [&](const Piece& piece) { return changed.contains(piece.variable); };
    if (std::ranges::none_of(from->pieces, is_changed)) {
      moves.copy(*from, places, addresses);
      continue;
    }
    const Layout layout = layout_like(program, *to);
    const auto saved = allocate(program, to->dtype, layout, program.add_label(role + "/saved"));
    saves.copy(*from, layout, saved);
    moves.copy(assemble({to->dtype, to->shape}, layout, saved), places, addresses);
  }
  saves.emit(role + "/save");
  moves.emit(role);
}

}  // namespace ipusim
