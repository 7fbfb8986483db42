#include "codegen/layout/redistribution.h"

#include <algorithm>
#include <optional>

#include "codegen/layout/overlap_finder.h"
#include "codegen/layout/routing.h"
#include "support/arithmetic.h"
#include "support/thread_pool.h"

namespace ipusim {
namespace {

/// Below this many blocks, handing work to other threads costs more than it saves.
constexpr size_t kFewBlocks = 32;

/// The copies that fill each block. Their destinations are offsets in it, with no variable yet.
std::vector<std::vector<LocalCopy>> find_copies(const DistributedTensor& source,
                                                const Layout& layout) {
  const OverlapFinder finder(source);
  const int size = device_size_of(source.dtype);
  std::vector<std::vector<LocalCopy>> copies(layout.size());
  const auto find = [&](size_t block) {
    for (const Piece& wanted : layout[block].pieces) {
      finder.find(wanted, [&](const Piece& held, Overlap& overlap) {
        copies[block].push_back({{held.variable, overlap.from * size},
                                 {kNoVariable, overlap.to * size},
                                 std::move(overlap.loops),
                                 size});
      });
    }
  };
  parallel_for(layout.size(), find, layout.size() < kFewBlocks ? 1 : 0);
  return copies;
}

/// Where the block already is, if all its copies would only shift it within its tile.
std::optional<Address> already_there(const Program& program, const Block& block,
                                     const std::vector<LocalCopy>& copies) {
  if (copies.empty() || copies[0].from.variable == kNoVariable) return std::nullopt;
  const Address start = copies[0].from + -copies[0].to.offset;
  if (program.tile_of(start) != block.tile) return std::nullopt;
  if (start.offset < 0 || start.offset % kVariableAlignment != 0) return std::nullopt;
  const auto keeps_strides = [](const CopyLoop& loop) {
    return loop.from_stride == loop.to_stride;
  };
  for (const LocalCopy& copy : copies) {
    if (copy.from != start + copy.to.offset) return std::nullopt;
    if (!std::all_of(copy.loops.begin(), copy.loops.end(), keeps_strides)) return std::nullopt;
  }
  return start;
}

}  // namespace

struct Redistribution::Moves {
  void add(std::vector<LocalCopy> block, Address start) {
    for (LocalCopy& copy : block) copy.to = start + copy.to.offset;
    blocks.push_back(std::move(block));
  }

  std::vector<std::vector<LocalCopy>> blocks;
};

Redistribution::Redistribution(Program& program)
    : program_(program), moves_(std::make_unique<Moves>()) {}

Redistribution::~Redistribution() = default;

std::vector<Address> Redistribution::gather(const DistributedTensor& source, const Layout& layout,
                                            int32_t label) {
  auto copies = find_copies(source, layout);
  std::vector<Address> addresses;
  addresses.reserve(layout.size());
  for (size_t i = 0; i < layout.size(); ++i) {
    const Block& block = layout[i];
    const int64_t bytes = (block.end_offset() + block.slack) * device_size_of(source.dtype);
    if (const auto start = already_there(program_, block, copies[i])) {
      int64_t& held = program_.variables[start->variable].bytes;
      held = std::max(held, round_up(start->offset + bytes, kVariableAlignment));
      addresses.push_back(*start);
    } else {
      addresses.push_back(program_.add_variable(block.tile, bytes, label));
      moves_->add(std::move(copies[i]), addresses.back());
    }
  }
  return addresses;
}

void Redistribution::copy(const DistributedTensor& source, const Layout& layout,
                          const std::vector<Address>& addresses) {
  auto copies = find_copies(source, layout);
  for (size_t i = 0; i < layout.size(); ++i) moves_->add(std::move(copies[i]), addresses[i]);
}

void Redistribution::emit(const std::string& role) {
  if (moves_->blocks.empty()) return;
  Routes routes = route(program_, moves_->blocks, role);
  moves_->blocks.clear();
  const bool is_local = routes.exchange.messages.empty();
  program_.add(role + "/pack", copy_vertices(program_, routes.before));
  program_.add(role, std::move(routes.exchange));
  program_.add(is_local ? role : role + "/unpack", copy_vertices(program_, routes.after));
}

}  // namespace ipusim
