#include "codegen/ops/conv/move_cost.h"

#include <algorithm>
#include <cmath>

#include "support/arithmetic.h"

namespace ipusim {
namespace {

// When routing.cpp lets the fabric read or write in place.
constexpr int64_t kFewRuns = 6;
constexpr int64_t kLongRunBytes = 128;

constexpr int64_t kMessageCycles = 2;
constexpr int64_t kTaskCycles = 20;

bool is_direct(int64_t run_bytes, int64_t message_bytes) {
  return run_bytes % 4 == 0 &&
         (run_bytes >= kLongRunBytes || message_bytes <= kFewRuns * run_bytes);
}

/// How many elements of `shared`, a count for each dimension, are contiguous under these axes.
int64_t contiguous(const Axes& outermost_first, Index shared) {
  int64_t run = 1;
  for (auto axis = outermost_first.rbegin(); axis != outermost_first.rend(); ++axis) {
    const int64_t count = std::min(axis->count, shared[axis->dim]);
    run *= count;
    if (count < axis->count) break;
    shared[axis->dim] /= count;
  }
  return run;
}

/// The same where both sides must agree on the order.
int64_t contiguous_in_both(const Axes& a, const Axes& b) {
  int64_t run = 1;
  for (auto i = a.rbegin(), j = b.rbegin(); i != a.rend() && j != b.rend(); ++i, ++j) {
    if (i->dim != j->dim || i->step != j->step) break;
    run *= std::min(i->count, j->count);
    if (i->count != j->count) break;
  }
  return run;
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

int64_t estimate_copy(int64_t elements, int64_t size, int64_t run, bool transposes) {
  if (run * size % 8 == 0) return elements * size / (transposes ? 2 : 4);
  if (size == 4) return 2 * elements;
  return elements * (run == 1 ? 4 : transposes || run % 2 == 1 ? 2 : 1);
}

MoveCost estimate_move(const Target& target, const Lie& source, std::span<const Piece> wanted,
                       int64_t blocks, int64_t size) {
  const Piece& first = wanted.front();
  Axes axes;
  for (const Axis& axis : first.axes) {
    if (axis.count > 1) axes.push_back(axis);
  }
  std::ranges::sort(axes, std::greater(), &Axis::stride);
  int64_t elements = 0;
  for (const Piece& piece : wanted) elements += piece.elements();

  // What one piece of the source has of it.
  Index held(first.origin.size(), 1);
  Index shared = held;
  for (const Axis& axis : source.axes) held[axis.dim] *= axis.count;
  for (const Axis& axis : axes) shared[axis.dim] *= axis.count;
  auto messages = static_cast<double>(wanted.size());
  int64_t message = 1;
  for (size_t dim = 0; dim < held.size(); ++dim) {
    const bool lines_up = shared[dim] % held[dim] == 0 || held[dim] % shared[dim] == 0;
    messages *= lines_up
                    ? static_cast<double>(ceil_div(shared[dim], held[dim]))
                    : 1 + static_cast<double>(shared[dim] - 1) / static_cast<double>(held[dim]);
    message *= shared[dim] = std::min(shared[dim], held[dim]);
  }
  const auto count = static_cast<int64_t>(std::ceil(messages));
  const double repeats =
      static_cast<double>(elements * blocks) / static_cast<double>(source.elements);
  const int64_t sent = std::min(
      elements * blocks,
      static_cast<int64_t>(static_cast<double>(source.tile_elements) * std::max(repeats, 0.5)));
  const int64_t sends = ceil_div(sent, message);

  MoveCost cost{
      .send = sent * size / target.exchange_bytes_per_cycle + sends * kMessageCycles,
      .receive = elements * size / target.exchange_bytes_per_cycle + count * kMessageCycles};
  const int64_t run = contiguous(axes, shared);
  const bool transposes = !axes.empty() && axes.back().dim != source.inner_dim();
  if (is_direct(run * size, message * size)) {
    const int64_t common = contiguous_in_both(axes, source.axes);
    if (!is_direct(common * size, message * size)) {
      cost.pack =
          estimate_copy(sent, size, transposes ? run : common, transposes) + sends * kTaskCycles;
    }
    return cost;
  }
  const int64_t source_run = contiguous(source.axes, shared);
  if (!is_direct(source_run * size, message * size)) {
    cost.pack = estimate_copy(sent, size, source_run, false) + sends * kTaskCycles;
  }
  cost.unpack = estimate_copy(elements, size, run, transposes) + count * kTaskCycles;
  return cost;
}

}  // namespace ipusim
