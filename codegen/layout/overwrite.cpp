#include "codegen/layout/overwrite.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "codegen/layout/redistribution.h"

namespace ipusim {
namespace {

std::unordered_set<VariableId> variables_read(const std::vector<Overwrite>& writes) {
  std::unordered_set<VariableId> variables;
  for (const Overwrite& write : writes) {
    for (const Piece& piece : write.from->pieces) variables.insert(piece.variable);
  }
  return variables;
}

}  // namespace

void add_copy(const Program& program, const Overwrite& write, Redistribution& moves) {
  Layout places;
  std::vector<Address> addresses;
  for (const Piece& piece : write.to->pieces) {
    addresses.push_back({piece.variable, 0});
    places.push_back({program.tile_of(addresses.back()), {piece}});
  }
  moves.copy(*write.from, places, addresses);
}

void overwrite(Program& program, const std::vector<Overwrite>& writes, const std::string& role) {
  std::vector<Overwrite> waiting = writes;
  std::erase_if(waiting,
                [](const Overwrite& write) { return write.from->pieces == write.to->pieces; });
  std::deque<DistributedTensor> saved;
  while (!waiting.empty()) {
    const std::unordered_set<VariableId> read = variables_read(waiting);
    const auto is_read = [&](const Piece& piece) { return read.contains(piece.variable); };
    Redistribution moves(program);
    std::vector<Overwrite> blocked;
    for (const Overwrite& write : waiting) {
      if (std::ranges::any_of(write.to->pieces, is_read)) {
        blocked.push_back(write);
      } else {
        add_copy(program, write, moves);
      }
    }
    // Only writes that wait for each other in a ring are left, so their sources are put aside.
    if (blocked.size() == waiting.size()) {
      for (Overwrite& write : blocked) {
        const DistributedTensor& to = *write.to;
        const Layout layout = layout_like(program, to);
        const auto addresses =
            allocate(program, to.dtype, layout, program.add_label(role + "/saved"));
        moves.copy(*write.from, layout, addresses);
        write.from = &saved.emplace_back(assemble({to.dtype, to.shape}, layout, addresses));
      }
    }
    moves.emit(role);
    waiting = std::move(blocked);
  }
}

}  // namespace ipusim
