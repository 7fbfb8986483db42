#include "codegen/codelets/item_walk.h"

#include <algorithm>

#include "codegen/codelets/code_timings.h"
#include "support/arithmetic.h"

namespace ipusim {
namespace {

/// What moves the pointers on to a loop's next trip, in bytes, and its last trip.
enum LoopField : uint8_t { kInputSkip, kOutputSkip, kLastTrip, kLoopFields };
/// A share for each worker follows the loops, and ends with the trips that the inner loops have
/// left. The outermost outlasts every share.
enum ShareField : uint8_t { kLastItem, kInput, kOutput, kTripsLeft };

}  // namespace

Loops walking_order(Loops loops) {
  merge_loops(loops);
  if (loops.empty()) loops.push_back({1, 0, 0});
  std::ranges::sort(loops, std::greater(),
                    [](const CopyLoop& loop) { return std::pair(loop.count, -loop.to_stride); });
  return loops;
}

int64_t WalkTiming::cycles(const Target& target, const Loops& loops, int64_t more_slots) const {
  int64_t trips = ceil_div(trip_count(loops), target.workers);
  int64_t slots = entry + trips * (item + more_slots);
  for (size_t loop = 0; loop + 1 < loops.size(); ++loop) {
    trips = ceil_div(trips - 1, loops[loop].count);
    slots += trips * carry;
  }
  return vertex_cycles(target, slots);
}

ItemWalk::ItemWalk(CodeletBuilder& builder, int first_field, int loops)
    : b_(builder),
      first_field_(first_field),
      loops_(loops),
      left_(b_.main()),
      input_(b_.main()),
      output_(b_.main()) {
  const Register share = b_.worker_number();
  b_.emit("mul", share, share, (kTripsLeft + loops_ - 1) * kFieldBytes);
  const auto load = [&](Operand to, int field) {
    b_.load_field(to, loop_field(loops_, field), share);
  };
  load(left_, kLastItem);
  load(input_, kInput);
  load(output_, kOutput);
  for (int loop = 0; loop + 1 < loops_; ++loop) {
    load(trips_.emplace_back(b_.main()), kTripsLeft + loop);
  }
}

int ItemWalk::loop_field(int loop, int field) const {
  return first_field_ + loop * kLoopFields + field;
}

WalkTiming ItemWalk::emit(const std::function<void()>& read, const std::function<void()>& write) {
  const Label done = b_.label();
  const Label item = b_.label();
  const Label more = loops_ == 1 ? item : b_.label();
  b_.emit("brneg", left_, done);
  b_.bind(item);
  const int64_t start = b_.slots_so_far();
  read();
  // These need no slots of their own beside the last of the arithmetic.
  b_.emit("add", input_, input_, b_.field(loop_field(0, kInputSkip)));
  {
    const Register skip = b_.field(loop_field(0, kOutputSkip));
    write();
    b_.emit("add", output_, output_, skip);
  }
  b_.emit("brnzdec", left_, more);
  b_.bind(done);
  b_.exit();
  const int64_t end = b_.slots_so_far();
  if (loops_ == 1) return {start + 1, end - start - 1};

  // Counts like an odometer.
  b_.bind(more);
  for (int loop = 1; loop < loops_; ++loop) {
    b_.emit("brnzdec", trips_[loop - 1], item);
    b_.load_field(trips_[loop - 1], loop_field(loop - 1, kLastTrip));
    b_.emit("add", input_, input_, b_.field(loop_field(loop, kInputSkip)));
    b_.emit("add", output_, output_, b_.field(loop_field(loop, kOutputSkip)));
  }
  b_.emit("bri", item);
  return {start, end - start, (b_.slots_so_far() - end - 1) / (loops_ - 1)};
}

void add_walk(const Target& target, StateWord input, StateWord output, const Loops& loops,
              int64_t written, std::vector<StateWord>& state) {
  CopyLoop inner{1, 0, written};
  for (const CopyLoop& loop : loops) {
    state.insert(state.end(), {loop.from_stride - inner.count * inner.from_stride,
                               loop.to_stride - inner.count * inner.to_stride, loop.count - 1});
    inner = loop;
  }
  const int64_t total = trip_count(loops);
  const int64_t share = ceil_div(total, target.workers);
  for (int worker = 0; worker < target.workers; ++worker) {
    const int64_t items = std::clamp<int64_t>(total - worker * share, 0, share);
    int64_t index = items == 0 ? 0 : worker * share;
    const size_t first = state.size();
    state.insert(state.end(), {items - 1, input, output});
    for (const CopyLoop& loop : loops) {
      const int64_t trip = index % loop.count;
      index /= loop.count;
      state[first + kInput].value += static_cast<uint32_t>(trip * loop.from_stride);
      state[first + kOutput].value += static_cast<uint32_t>(trip * loop.to_stride);
      state.emplace_back(loop.count - 1 - trip);
    }
    state.pop_back();
  }
}

}  // namespace ipusim
