#include "sim/core/worker_step.h"

#include <algorithm>
#include <utility>

#include "isa/register_use.h"
#include "sim/core/issue.h"
#include "sim/core/tile_observer.h"

namespace ipusim {
namespace {

/// Both halves of a bundle read the registers as they were before it.
void execute(Context& context, const Issue& issue) {
  if (!issue.is_bundle()) {
    const DecodedInstruction& only = issue.main.row != nullptr ? issue.main : issue.aux;
    only.row->execute(context, only.operands);
    return;
  }
  const AuxRegisters before = context.a;
  issue.main.row->execute(context, issue.main.operands);
  const AuxRegisters loaded = std::exchange(context.a, before);
  issue.aux.row->execute(context, issue.aux.operands);
  const uint32_t written = aux_writes(issue.main);
  for (int reg = 0; reg < kGeneralAuxRegisters; ++reg) {
    if ((written >> reg & 1) != 0) context.a.set(reg, loaded.get(reg));
  }
}

uint32_t following_pc(Worker& worker, const Issue& issue, Flow flow, const Target& target) {
  const uint32_t value = worker.context.flow_value;
  const uint32_t next = worker.context.next_pc;
  RepeatState& repeat = worker.repeat;
  switch (flow) {
    case Flow::Branch:
      return worker.pc + value * kInstructionBytes;
    case Flow::Jump:
      return value;
    case Flow::Repeat:
      check_repeat(value, next, target);
      repeat = {value, next, next + issue.body_bundles() * kBundleBytes};
      return value == 0 ? repeat.end : next;
    case Flow::Next:
    case Flow::Exit:
      break;
  }
  const bool ends_pass = repeat.remaining > 0 && next == repeat.end;
  return ends_pass && --repeat.remaining > 0 ? repeat.first : next;
}

void step(TileState& tile, Worker& worker) {
  const Issue issue = fetch_issue(tile.code.require(worker.pc), worker.pc, tile.target);
  if (worker.repeat.remaining > 0 && !issue.fits_loop_body()) {
    raise_fault(FaultKind::BadInstruction,
                "the body of an 'rpt' must be whole bundles, with no branch, exit or 'rpt'");
  }
  Context& context = worker.context;
  context.cycle = worker.next_cycle;
  context.next_pc = worker.pc + issue.words() * kInstructionBytes;
  const IssueView view{static_cast<int>(context.worker), worker.pc, issue.main, issue.aux, context};
  if (tile.observer != nullptr) tile.observer->before_issue(view);
  execute(context, issue);

  const Flow flow = std::exchange(context.flow, Flow::Next);
  worker.pc = following_pc(worker, issue, flow, tile.target);
  worker.retired += issue.words();
  worker.next_cycle += int64_t{issue.slots()} * tile.target.workers;
  if (flow == Flow::Exit) worker.end(tile.target.workers);
  if (tile.observer != nullptr) {
    tile.observer->after_issue(view, std::min(worker.next_cycle, worker.free_from) - context.cycle);
  }
}

}  // namespace

void step_worker(TileState& tile, Worker& worker) {
  try {
    step(tile, worker);
  } catch (const InstructionFault& error) {
    tile.record_fault(error, static_cast<int>(worker.context.worker), worker.next_cycle, worker.pc);
  }
}

void check_repeat(uint32_t count, uint32_t body, const Target& target) {
  if (can_repeat(count, body, target)) return;
  if (body % kBundleBytes != 0) {
    raise_fault(
        FaultKind::BadInstruction,
        "the body of an 'rpt' starts at {:#x}, but needs a multiple of {}; bundle the 'rpt' "
        "with 'fnop', or put a 'nop' before it",
        body, kBundleBytes);
  }
  raise_fault(FaultKind::BadOperand, "the 'rpt' count is {}, but the largest is {}", count,
              target.max_repeat);
}

}  // namespace ipusim
