#include <algorithm>

#include "sim/core/engines.h"
#include "sim/core/fast/decoded_blob.h"
#include "sim/core/native/native_code.h"
#include "sim/core/worker_step.h"

namespace ipusim {
namespace {

/// Keeps a burst's counts well inside the halves of a Progress.
constexpr int64_t kLongestBurstCycles = int64_t{1} << 28;

/// One worker's unbroken run through the ops of one blob. Straight-line code costs no
/// bookkeeping: what has been spent on reaching `op` is `frame_.base + op->progress`.
class Burst {
 public:
  Burst(TileState& tile, Worker& worker, const DecodedBlob& blob, uint32_t address,
        uint32_t spare_slots)
      : tile_(tile),
        worker_(worker),
        blob_(blob),
        ops_(blob.ops.data()),
        frame_{.context = &worker.context,
               .repeat = &worker.repeat,
               .memory = tile.memory.host(tile.memory.base()),
               .writable_base = tile.memory.writable_base(),
               .address = address,
               .bound = make_progress(spare_slots, 0)} {}

  void run(uint32_t first_op) {
    Context& context = worker_.context;
    const NativeCode* native = blob_.native.get();
    const Op* op = ops_ + first_op;
    frame_.base = 0 - op->progress;
    try {
      while (true) {
        if (native != nullptr) {
          while ((op = ops_ + native->run(frame_, op - ops_))->kind == OpKind::Plain) {
            op->run(context, op->operands);
            ++op;
          }
        }
        // Several call sites give the host's branch predictor more to go by.
#pragma GCC unroll 4
        for (; op->kind == OpKind::Plain; ++op) op->run(context, op->operands);
        const Op* next = follow(op, context);
        if (next == nullptr) return;
        op = next;
      }
    } catch (const InstructionFault& error) {
      leave_at(op);
      tile_.record_fault(error, static_cast<int>(context.worker), worker_.next_cycle, worker_.pc);
    }
  }

 private:
  /// The op to go on with, or null once the worker's state has been brought up to date.
  const Op* follow(const Op* op, Context& context) {
    if (op->kind == OpKind::Branch) {
      op->run(context, op->operands);
      if (context.flow == Flow::Next) return op + 1;
      context.flow = Flow::Next;
      return jump(op[1].progress, op->target);
    }
    if (op->kind == OpKind::LoopEnd) {
      return --worker_.repeat.remaining == 0 ? op + 1 : jump(op->progress, op->target);
    }
    if (op->kind == OpKind::Repeat) return begin_loop(op, context);
    if (op->kind == OpKind::Loop) return try_loop(op, context);
    if (op->kind == OpKind::Pipeline) return try_pipeline(op, context);
    if (op->kind == OpKind::Exit) {
      leave_at(op + 1);
      worker_.end(tile_.target.workers);
      return nullptr;
    }
    return leave_at(op);
  }

  /// `from` is the place that straight-line code would have reached.
  const Op* jump(Progress from, uint32_t target) {
    const Op* to = ops_ + target;
    const Progress spent = frame_.base + from;
    frame_.base = spent - to->progress;
    return spent < frame_.bound ? to : leave_at(to);
  }

  static uint32_t count_of(const Op* repeat, Context& context) {
    repeat->run(context, repeat->operands);
    context.flow = Flow::Next;
    return context.flow_value;
  }

  const Op* begin_loop(const Op* op, Context& context) {
    const uint32_t count = count_of(op, context);
    check_repeat(count, pc_of(op + 1), tile_.target);
    worker_.repeat = {count, pc_of(op + 1), pc_of(ops_ + op->target)};
    return count == 0 ? jump(op[1].progress, op->target) : op + 1;
  }

  const Op* try_loop(const Op* op, Context& context) {
    const Progress pass = ops_[op->target].progress - op->progress;
    const Progress spent = frame_.base + op->progress;
    if (spent >= frame_.bound) return op + 1;
    uint32_t& remaining = worker_.repeat.remaining;
    const uint32_t passes = std::min(remaining, slots_of(frame_.bound - spent) / slots_of(pass));
    if (passes == 0 || !blob_.routines[op->operands[0]]->run(context, passes)) return op + 1;
    frame_.base += passes * pass;
    remaining -= passes;
    return remaining == 0 ? jump(op->progress, op->target) : op + 1;
  }

  const Op* try_pipeline(const Op* op, Context& context) {
    const Op* repeat = ops_ + op->operands[1];
    const uint32_t passes = count_of(repeat, context);
    if (!can_repeat(passes, pc_of(repeat + 1), tile_.target)) return op + 1;
    const Progress pass = ops_[repeat->target].progress - repeat[1].progress;
    const bool ends_in_time = frame_.base + op->progress + passes * pass < frame_.bound;
    if (!ends_in_time || !blob_.routines[op->operands[0]]->run(context, passes)) return op + 1;
    frame_.base += passes * pass - pass;
    return jump(ops_[op->target].progress, op->target);
  }

  const Op* leave_at(const Op* op) {
    const Progress spent = frame_.base + op->progress;
    worker_.pc = pc_of(op);
    worker_.next_cycle += int64_t{slots_of(spent)} * tile_.target.workers;
    worker_.retired += instructions_of(spent);
    return nullptr;
  }

  uint32_t pc_of(const Op* op) const { return frame_.address + op->word * kInstructionBytes; }

  TileState& tile_;
  Worker& worker_;
  const DecodedBlob& blob_;
  const Op* ops_;
  BurstFrame frame_;
};

bool may_enter(const DecodedBlob::Entry& entry, const Worker& worker) {
  if (entry.op == DecodedBlob::kNoOp) return false;
  const RepeatState& repeat = worker.repeat;
  if (repeat.remaining == 0) return entry.body_bytes == 0;
  return worker.pc == repeat.first && entry.body_bytes == repeat.end - repeat.first;
}

/// Takes the worker as far as decoded code safely can, and says whether that moved it.
bool run_burst(TileState& tile, Worker& worker, const CodeCache& code, int64_t limit) {
  // With a float trap enabled, the order within a bundle would decide which fault is seen.
  if ((worker.context.fp.control & kFpExceptions) != 0) return false;
  const CodeSegment* segment = tile.code.find(worker.pc);
  if (segment == nullptr) return false;
  const DecodedBlob& blob = code.decoded(segment->blob);
  const DecodedBlob::Entry entry = blob.entries[(worker.pc - segment->address) / kInstructionBytes];
  const int64_t start = worker.next_cycle;
  const auto cycles = static_cast<uint32_t>(std::min(limit - start, kLongestBurstCycles));
  const uint32_t slots = cycles / tile.target.workers;
  if (!may_enter(entry, worker) || slots <= blob.total_slots()) return false;
  Burst(tile, worker, blob, segment->address, slots - blob.total_slots()).run(entry.op);
  return worker.next_cycle != start || tile.horizon(limit) <= start;
}

void run_workers(TileState& tile, const CodeCache& code, int64_t limit) {
  for (Worker& worker : tile.workers) {
    while (worker.next_cycle < tile.horizon(limit)) {
      if (!run_burst(tile, worker, code, tile.horizon(limit))) step_worker(tile, worker);
    }
  }
}

}  // namespace

void run_fast_engine(TileState& tile, Supervisor& supervisor, const CodeCache& code,
                     int64_t limit) {
  if (supervisor.has_busy_workers()) run_workers(tile, code, limit);
  supervisor.run_exchange_script(limit);
  while (supervisor.run_to_launch(limit)) run_workers(tile, code, limit);
}

}  // namespace ipusim
