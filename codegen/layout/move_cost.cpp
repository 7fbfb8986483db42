#include "codegen/layout/move_cost.h"

#include <algorithm>
#include <cmath>

#include "codegen/layout/overlap.h"
#include "codegen/layout/routing.h"
#include "support/arithmetic.h"

namespace ipusim {
namespace {

constexpr int64_t kMessageCycles = 2;
/// For a message that ragged edges add to a copy.
constexpr int64_t kTaskCycles = 20;

std::vector<LocalCopy> copies_between(const Piece& from, const Piece& to, int64_t size) {
  std::vector<Overlap> overlaps;
  intersect(from, to, overlaps);
  std::vector<LocalCopy> copies;
  copies.reserve(overlaps.size());
  for (Overlap& overlap : overlaps) {
    copies.push_back({{from.variable, overlap.from * size},
                      {to.variable, overlap.to * size},
                      std::move(overlap.loops),
                      static_cast<int>(size)});
  }
  return copies;
}

int64_t slots_of(const Target& target, const std::vector<LocalCopy>& copies) {
  int64_t slots = 0;
  for (const LocalCopy& copy : copies) slots += copy_slots(target, copy);
  return slots;
}

/// What the router makes of one message.
struct Sample {
  int64_t elements = 0;
  int64_t pack = 0;
  int64_t unpack = 0;

  /// From the sample's `slots` to those of `messages` with `total` elements.
  int64_t scaled(int64_t slots, int64_t total, int64_t messages) const {
    if (slots == 0) return 0;
    return slots * total / elements +
           std::max<int64_t>(messages - total / elements, 0) * kTaskCycles;
  }
};

Sample route_sample(const Target& target, const Lie& source, Piece wanted, int64_t size) {
  Program program(target);
  program.target.tiles = 2;
  const Piece held{program.add_variable(0, 0, 0).variable, 0, wanted.origin, source.axes};
  wanted.variable = program.add_variable(1, 0, 0).variable;
  std::vector<std::vector<LocalCopy>> copies;
  Sample sample;
  for (const LocalCopy& copy : copies.emplace_back(copies_between(held, wanted, size))) {
    sample.elements += trip_count(copy.loops);
  }
  const Routes routes = route(program, copies, "");
  sample.pack = slots_of(target, routes.before);
  sample.unpack = slots_of(target, routes.after);
  return sample;
}

}  // namespace

int64_t MoveCost::exchange_cycles(const Target& target) const {
  if (receive == 0) return 0;
  const int64_t latency = target.exchange_latency + target.multiplexer_lead +
                          target.column_cycles * target.exchange_columns;
  // Multicasts wait for all their receivers at once, which leaves gaps.
  return target.sync_cycles + latency + std::max(send, receive) * 21 / 20;
}

int64_t MoveCost::copy_cycles() const {
  return (pack > 0 ? kVertexCycles + pack : 0) + (unpack > 0 ? kVertexCycles + unpack : 0);
}

int64_t estimate_copy(const Target& target, const Piece& from, const Piece& to, int64_t size) {
  return slots_of(target, copies_between(from, to, size));
}

int64_t estimate_copy(int64_t elements, int64_t size, int64_t run, bool transposes) {
  if (run * size % 8 == 0) return elements * size / (transposes ? 2 : 4);
  if (size == 4) return 2 * elements;
  return elements * (run == 1 ? 4 : transposes || run % 2 == 1 ? 2 : 1);
}

MoveCost estimate_move(const Target& target, const Lie& source, std::span<const Piece> wanted,
                       int64_t blocks, int64_t size) {
  const Piece& first = wanted.front();
  int64_t elements = 0;
  for (const Piece& piece : wanted) elements += piece.elements();

  // What one piece of the source has of it.
  Index held(first.origin.size(), 1);
  Index shared = held;
  for (const Axis& axis : source.axes) held[axis.dim] *= axis.count;
  for (const Axis& axis : first.axes) shared[axis.dim] *= axis.count;
  auto messages = static_cast<double>(wanted.size());
  for (size_t dim = 0; dim < held.size(); ++dim) {
    const bool lines_up = shared[dim] % held[dim] == 0 || held[dim] % shared[dim] == 0;
    messages *= lines_up
                    ? static_cast<double>(ceil_div(shared[dim], held[dim]))
                    : 1 + static_cast<double>(shared[dim] - 1) / static_cast<double>(held[dim]);
  }
  const auto count = static_cast<int64_t>(std::ceil(messages));
  const double repeats =
      static_cast<double>(elements * blocks) / static_cast<double>(source.elements);
  const int64_t sent = std::min(
      elements * blocks,
      static_cast<int64_t>(static_cast<double>(source.tile_elements) * std::max(repeats, 0.5)));
  const Sample sample = route_sample(target, source, first, size);
  const int64_t sends = ceil_div(sent, sample.elements);
  return {.pack = sample.scaled(sample.pack, sent, sends),
          .send = sent * size / target.exchange_bytes_per_cycle + sends * kMessageCycles,
          .receive = elements * size / target.exchange_bytes_per_cycle + count * kMessageCycles,
          .unpack = sample.scaled(sample.unpack, elements, count),
          .messages = count};
}

}  // namespace ipusim
