#include "codegen/ops/conv/feeder.h"

#include <algorithm>
#include <map>

#include "codegen/layout/chunks.h"

namespace ipusim {
namespace {

/// Where the elements of a dense chunk go in block `number`.
Piece place_in_block(Piece chunk, int64_t number) {
  Piece place{.origin = {number, chunk.offset}};
  std::ranges::stable_sort(chunk.axes, std::greater(), &Axis::stride);
  for (const Axis& axis : chunk.axes) place.axes.push_back({1, axis.count, axis.stride});
  assign_strides(place);
  return place;
}

}  // namespace

std::vector<std::vector<size_t>> find_sharers(ConvParts parts, Side side) {
  std::map<ConvDims, size_t> numbers;
  std::vector<std::vector<size_t>> sharers;
  for (size_t i = 0; i < parts.size(); ++i) {
    ConvDims key = parts[i]->origin;
    const auto [first, end] = parts[i]->problem.sharing_loops(side);
    std::fill(key.data() + first, key.data() + end, 0);
    const auto [entry, is_new] = numbers.try_emplace(key, sharers.size());
    if (is_new) sharers.emplace_back();
    sharers[entry->second].push_back(i);
  }
  return sharers;
}

Feeder::Feeder(Program& program, const DistributedTensor& operand, Side side, ConvParts parts,
               int32_t label)
    : program_(program),
      operand_(operand),
      side_(side),
      parts_(parts),
      plan_(parts.front()->plan),
      label_(label),
      staged_{operand.dtype, {0, 0}} {
  for (const auto& part : parts) blocks_.push_back(part->operand(side, program.target));
  if (plan_.staged[side]) {
    cut_blocks();
  } else if (plan_.method == ConvMethod::Expanded) {
    made_ = blocks_;
    for (size_t i = 0; i < parts.size(); ++i) {
      const ConvPart& part = *parts[i];
      expansions_.push_back(
          plan_expansion(part.problem, side, part.origin, part.extents, blocks_[i].pieces[0]));
    }
  }
}

void Feeder::cut_blocks() {
  const auto sharers = find_sharers(parts_, side_);
  for (size_t number = 0; number < sharers.size(); ++number) {
    const ConvPart& part = *parts_[sharers[number].front()];
    const Block block = blocks_[sharers[number].front()];
    // Senders are the next block's tiles: one among the receivers would spoil its pair.
    const std::vector<size_t>& holders = sharers[(number + 1) % sharers.size()];
    size_t next = 0;
    for (const Piece& piece : block.pieces) {
      const int64_t count = chunk_count(piece.elements() * device_size_of(operand_.dtype),
                                        std::ssize(holders) / std::ssize(block.pieces));
      for (const Piece& chunk : cut_into_chunks(piece, count)) {
        // Blocks with few chunks start at different holders, to leave the work spread out.
        const size_t holder = holders[(next++ + number * count) % holders.size()];
        made_.push_back({parts_[holder]->tile, {densified(chunk)}});
        staged_.pieces.push_back(place_in_block(chunk, static_cast<int64_t>(number)));
        if (plan_.method != ConvMethod::Expanded) continue;
        expansions_.push_back(
            plan_expansion(part.problem, side_, part.origin, part.extents, chunk));
      }
    }
    const int64_t length = block.end_offset();
    staged_.shape = {staged_.shape[0] + 1, std::max(staged_.shape[1], length)};
    for (const size_t i : sharers[number]) {
      blocks_[i].pieces = {box({static_cast<int64_t>(number), 0}, {1, length})};
    }
  }
}

void Feeder::stage(Redistribution& moves) {
  if (made_.empty()) return;
  Layout wanted = made_;
  for (size_t i = 0; i < expansions_.size(); ++i) {
    wanted[i] = {made_[i].tile, expansions_[i].received};
  }
  addresses_ = moves.gather(operand_, wanted, label_);
}

void Feeder::expand(Redistribution& copies) {
  const DType dtype = operand_.dtype;
  for (size_t i = 0; i < expansions_.size(); ++i) {
    const Layout layout{made_[i]};
    const Shape rank(made_[i].pieces[0].origin.size());
    DistributedTensor matrix =
        assemble({dtype, rank}, {{made_[i].tile, expansions_[i].matrix}}, {addresses_[i]});
    matrix.pieces.insert(matrix.pieces.end(), expansions_[i].zeros.begin(),
                         expansions_[i].zeros.end());
    addresses_[i] = allocate(program_, dtype, layout, label_).front();
    copies.copy(matrix, layout, {addresses_[i]});
  }
}

std::vector<Address> Feeder::fetch(Redistribution& moves) {
  if (!plan_.staged[side_] && !made_.empty()) return addresses_;
  for (size_t i = 0; i < staged_.pieces.size(); ++i) {
    staged_.pieces[i].variable = addresses_[i].variable;
    staged_.pieces[i].offset = addresses_[i].offset / device_size_of(operand_.dtype);
  }
  const DistributedTensor& source = plan_.staged[side_] ? staged_ : operand_;
  // Loaded weights that need banks of a certain kind get a buffer of their own.
  if (side_ != plan_.streamed_side() &&
      (plan_.method == ConvMethod::Depthwise || plan_.amp.wide_weight_loads)) {
    std::vector<Address> addresses = allocate(program_, source.dtype, blocks_, label_);
    moves.copy(source, blocks_, addresses);
    return addresses;
  }
  return moves.gather(source, blocks_, label_);
}

}  // namespace ipusim
