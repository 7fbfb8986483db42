#include "sim/core/supervisor.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "sim/core/tile_observer.h"
#include "support/prefetch.h"

namespace ipusim {
namespace {

constexpr int kWeightWordBytes = sizeof(uint64_t);

template <typename Visit>
void for_each_register(uint32_t registers, Visit visit) {
  for (; registers != 0; registers &= registers - 1) visit(std::countr_zero(registers));
}

int64_t last_free_from(const std::vector<Worker>& workers) {
  return std::ranges::max_element(workers, {}, &Worker::free_from)->free_from;
}

}  // namespace

Supervisor::Supervisor(TileState& tile, std::span<const StepMark> marks)
    : tile_(tile), context_(tile.memory, tile.weights), exchange_(tile), marks_(marks) {
  context_.supervisor = this;
}

void Supervisor::start(uint32_t entry, int64_t cycle) {
  context_.m = {};
  context_.flow = Flow::Next;
  context_.cycle = cycle - 1;
  csrs_ = {};
  exchange_.restart(false);
  ready_ = cycle;
  workers_free_from_ = 0;
  register_ready_ = {};
  retired_ = 0;
  left_barrier_ = false;
  stop_.reset();
  passed_marks_.clear();
  jump(entry);
}

void Supervisor::resume(int64_t cycle) {
  ensure(stop_ && stop_->reason != StopReason::End, "only a tile at a sync is resumed");
  ensure(cycle > stop_->cycle, "a sync takes at least a cycle");
  left_barrier_ = stop_->reason != StopReason::SyncReceive;
  exchange_.restart(left_barrier_);
  ready_ = cycle;
  stop_.reset();
}

void Supervisor::log_workers(BoundedLog<WorkerSpan>* log) {
  worker_log_ = log;
  unlogged_.assign(log == nullptr ? 0 : tile_.workers.size(), std::nullopt);
}

bool Supervisor::step(int64_t limit) { return step(SupervisorDecoder::of_this_thread(), limit); }

[[gnu::flatten]] bool Supervisor::run_to_launch(int64_t limit) {
  SupervisorDecoder& decoder = SupervisorDecoder::of_this_thread();
  const int64_t horizon = tile_.horizon(limit);
  while (!stop_ && step(decoder, horizon)) {
    if (launched_) return true;
    finish_weight_loads(limit);
  }
  return false;
}

bool Supervisor::step(SupervisorDecoder& decoder, int64_t limit) {
  if (workers_free_from_ == kNever) workers_free_from_ = last_free_from(tile_.workers);
  int64_t cycle = first_free_slot(ready_);
  if (cycle >= limit) return false;
  try {
    if (!segment_.holds(pc_)) segment_ = tile_.code.require(pc_);
    const SupervisorOp& op = decoder.decode(segment_.word_at(pc_));
    if (const int64_t unblocked = unblocked_from(op); unblocked > cycle) {
      cycle = first_free_slot(unblocked);
      if (cycle >= limit) return false;
    }
    if (tile_.observer == nullptr) [[likely]] {
      issue(op, cycle);
    } else {
      issue_observed(op, cycle);
    }
    return true;
  } catch (const InstructionFault& error) {
    tile_.record_fault(error, TileFault::kSupervisor, cycle, pc_);
    return false;
  }
}

void Supervisor::prefetch() const {
  if (!stop_ || !segment_.holds(pc_)) return;
  if (stop_->reason != StopReason::SyncReceive) return prefetch_bytes(exchange_.likely_script(), 1);
  prefetch_bytes(&segment_.bytes[pc_ - segment_.address], 96);
  prefetch_bytes(marks_ahead_.data(), 64);
  prefetch_bytes(passed_marks_.data(), 64);
  prefetch_bytes(tile_.workers.data(), tile_.workers.size() * sizeof(Worker));
  prefetch_bytes(tile_.code.segments().data(), tile_.code.segments().size_bytes());
  // Linkers lay out vertices in the order in which they run.
  if (last_vertex_ - tile_.memory.base() < tile_.target.tile_bytes) {
    prefetch_bytes(tile_.memory.host(last_vertex_), 512);
  }
}

uint32_t Supervisor::unmarked_end() const {
  return marks_ahead_.empty() ? segment_.end() : std::min(segment_.end(), marks_ahead_[0].address);
}

void Supervisor::run_exchange_script(int64_t limit) {
  if (!left_barrier_) return;
  const ExchangeScript* script =
      exchange_.take_script(segment_, pc_, unmarked_end(), ready_, limit);
  if (script == nullptr) return;
  left_barrier_ = false;
  pc_ += script->instructions * kInstructionBytes;
  ready_ += script->cycles;
  retired_ += script->instructions;
}

void Supervisor::finish_weight_loads(int64_t limit) {
  const int words = weight_words_loaded_;
  if (words == 0) return;
  const int bytes = words * kWeightWordBytes;
  const uint32_t last = pc_ - kInstructionBytes;
  const int64_t most = std::min<int64_t>({
      (unmarked_end() - pc_) / kInstructionBytes,
      limit - ready_,
      (tile_.memory.end() - csrs_.weight_pointer) / bytes,
      (tile_.target.amp_units * kWeightWordsPerUnit - next_weight_word_) / words,
  });
  // The only operand fills the lowest bits, so each load's encoding is one more than the last.
  const uint32_t first = segment_.word_at(last) + 1;
  uint32_t count = 0;
  while (count < most && segment_.word_at(pc_ + count * kInstructionBytes) == first + count)
    ++count;

  std::memcpy(tile_.weights.words.data() + next_weight_word_,
              tile_.memory.host(csrs_.weight_pointer), size_t{count} * bytes);
  csrs_.weight_pointer += count * bytes;
  pc_ += count * kInstructionBytes;
  ready_ += count;
  context_.cycle += count;
  retired_ += count;
}

int64_t Supervisor::unblocked_from(const SupervisorOp& op) const {
  int64_t cycle = op.instruction.row->waits_for_workers ? workers_free_from_ : 0;
  for_each_register(op.reads, [&](int reg) { cycle = std::max(cycle, register_ready_[reg]); });
  return cycle;
}

int64_t Supervisor::first_free_slot(int64_t cycle) const {
  if (cycle >= workers_free_from_) return cycle;
  const std::vector<Worker>& workers = tile_.workers;
  cycle = std::max(cycle, std::ranges::min_element(workers, {}, &Worker::free_from)->free_from);
  if (cycle == kNever) return kNever;
  for (size_t slot = cycle % tile_.target.workers; workers[slot].free_from > cycle; ++cycle) {
    if (++slot == workers.size()) slot = 0;
  }
  return cycle;
}

void Supervisor::issue(const SupervisorOp& op, int64_t cycle) {
  for (; !marks_ahead_.empty() && marks_ahead_[0].address <= pc_;
       marks_ahead_ = marks_ahead_.subspan(1)) {
    if (marks_ahead_[0].address == pc_) passed_marks_.push_back({cycle, marks_ahead_[0].step});
  }
  context_.cycle = cycle;
  context_.next_pc = pc_ + kInstructionBytes;
  ready_ = cycle + 1;
  left_barrier_ = false;
  launched_ = false;
  weight_words_loaded_ = 0;

  const Instruction& row = *op.instruction.row;
  if (row.memory == MemoryUse::Load) exchange_.require_no_exchange("a load");
  if (row.memory == MemoryUse::Store) exchange_.begin_computing("a store");
  row.execute(context_, op.instruction.operands);
  for_each_register(
      op.writes, [&](int reg) { register_ready_[reg] = cycle + tile_.target.supervisor_latency; });
  follow_flow();
  ++retired_;
}

[[gnu::noinline]] void Supervisor::issue_observed(const SupervisorOp& op, int64_t cycle) {
  const DecodedInstruction no_aux;
  const IssueView view{TileFault::kSupervisor, pc_, op.instruction, no_aux, context_};
  context_.cycle = cycle;
  tile_.observer->before_issue(view);
  issue(op, cycle);
  tile_.observer->after_issue(view, stop_ ? 1 : ready_ - cycle);
}

void Supervisor::follow_flow() {
  const Flow flow = std::exchange(context_.flow, Flow::Next);
  if (flow == Flow::Next) {
    pc_ = context_.next_pc;
  } else if (flow == Flow::Exit) {
    exchange_.require_no_exchange("the end of the program");
    stop_at(StopReason::End);
  } else {
    const uint32_t value = context_.flow_value;
    jump(flow == Flow::Jump ? value : pc_ + value * kInstructionBytes);
    stall();
  }
}

void Supervisor::jump(uint32_t address) {
  pc_ = address;
  marks_ahead_ = {std::ranges::lower_bound(marks_, address, {}, &StepMark::address), marks_.end()};
}

[[gnu::noinline]] void Supervisor::stop_at(StopReason reason) {
  stop_ = TileStop{reason, context_.cycle, pc_};
  if (worker_log_ == nullptr) return;
  for (const Worker& worker : tile_.workers) log_ended(worker);
}

/// The engines learn of a worker's end at different times, but both know it by a launch or a stop.
void Supervisor::log_ended(const Worker& worker) {
  std::optional<WorkerSpan>& span = unlogged_[worker.context.worker];
  if (!span || worker.free_from > context_.cycle) return;
  span->cycles = worker.free_from - span->start;
  worker_log_->add(*span);
  span.reset();
}

void Supervisor::require_idle_workers(std::string_view what) const {
  if (context_.cycle >= workers_free_from_) return;
  for (const Worker& worker : tile_.workers) {
    if (worker.free_from > context_.cycle) {
      raise_fault(FaultKind::WorkersActive, "{} while worker {} is running; 'sync local' waits",
                  what, worker.context.worker);
    }
  }
}

void Supervisor::launch(Worker& worker, uint32_t entry, uint32_t vertex_base) {
  exchange_.begin_computing("a launch");
  Context& context = worker.context;
  context.m.force(kWorkerBaseRegister, context_.m.get(kWorkerBaseRegister));
  context.m.force(kVertexBaseRegister, vertex_base);
  context.fp.control = csrs_.fp_ictl;
  context.fp.status = 0;
  last_vertex_ = vertex_base;
  worker.pc = entry;
  worker.next_cycle = tile_.slot_of(static_cast<int>(context.worker), context_.cycle + 1);
  if (worker_log_ != nullptr) [[unlikely]] {
    log_ended(worker);
    unlogged_[context.worker] = {worker.next_cycle, 0, entry, static_cast<int32_t>(context.worker)};
  }
  worker.free_from = kNever;
  workers_free_from_ = kNever;
  launched_ = true;
}

uint32_t Supervisor::read_csr(Csr csr) {
  switch (csr) {
    case Csr::TileId:
      return tile_.tile;
    case Csr::FpIctl:
      return csrs_.fp_ictl;
    case Csr::CccsLoad:
      return csrs_.weight_pointer;
    case Csr::HostTransfer:
      return csrs_.host_transfer;
    case Csr::LinkTransfer:
      return csrs_.link_transfer;
    default:
      raise_fault(FaultKind::BadOperand, "the supervisor cannot 'get' {}", to_string(csr));
  }
}

void Supervisor::write_csr(Csr csr, uint32_t value) {
  switch (csr) {
    case Csr::WorkerBase:
      context_.m.force(kWorkerBaseRegister, value);
      break;
    case Csr::FpIctl:
      csrs_.fp_ictl = value;
      break;
    case Csr::CccsLoad:
      csrs_.weight_pointer = value;
      break;
    case Csr::HostTransfer:
      csrs_.host_transfer = value;
      break;
    case Csr::LinkTransfer:
      csrs_.link_transfer = value;
      break;
    case Csr::Cr:
      if ((value & kCrZeroWeights) == 0) break;
      require_idle_workers("zeroing the weights");
      tile_.weights = {};
      break;
    default:
      raise_fault(FaultKind::BadOperand, "the supervisor cannot 'put' {}", to_string(csr));
  }
  stall();
}

void Supervisor::launch_one(uint32_t entry, uint32_t vertex_base) {
  // There is always one: the supervisor is issuing in its slot.
  const auto is_free = [&](const Worker& worker) { return worker.free_from <= context_.cycle; };
  launch(*std::ranges::find_if(tile_.workers, is_free), entry, vertex_base);
}

void Supervisor::launch_all(uint32_t entry, uint32_t vertex_base, uint32_t stride) {
  require_idle_workers("'runall'");
  for (Worker& worker : tile_.workers) {
    launch(worker, entry, vertex_base + worker.context.worker * stride);
  }
}

void Supervisor::sync(Zone zone) {
  if (zone == Zone::Local) {
    stall();
  } else if (zone == Zone::Receive) {
    exchange_.finish();
    stop_at(StopReason::SyncReceive);
  } else {
    exchange_.require_no_exchange("a barrier");
    stop_at(zone == Zone::Host       ? StopReason::SyncHost
            : zone == Zone::External ? StopReason::SyncExternal
                                     : StopReason::SyncInternal);
  }
}

void Supervisor::load_weights(int first_word, int words) {
  require_idle_workers("a weight load");
  const int capacity = tile_.target.amp_units * kWeightWordsPerUnit;
  if (first_word + words > capacity) {
    raise_fault(FaultKind::BadOperand, "there is no weight word {}: the tile has {}", first_word,
                capacity);
  }
  Weights& weights = tile_.weights;
  if (words == 1) {
    weights.words[first_word] = tile_.memory.load<uint64_t>(csrs_.weight_pointer);
  } else {
    std::ranges::copy(tile_.memory.load<std::array<uint64_t, 2>>(csrs_.weight_pointer),
                      &weights.words[first_word]);
  }
  weights.unpacked_as = Weights::Format::None;
  csrs_.weight_pointer += words * kWeightWordBytes;
  weight_words_loaded_ = words;
  next_weight_word_ = first_word + words;
}

void Supervisor::idle(int cycles) { ready_ = context_.cycle + cycles; }

void Supervisor::send(int words, uint32_t address, bool is_wide) {
  exchange_.send({context_.cycle, address, static_cast<uint32_t>(words), pc_, is_wide});
  ready_ = context_.cycle + send_cycles(words, tile_.target.exchange_bytes_per_cycle);
}

void Supervisor::continue_send(int words) {
  const SendEvent last = exchange_.last_send();
  send(words, last.address + last.words * exchange_word_bytes(last.is_wide), last.is_wide);
}

void Supervisor::set_receive_pointer(uint32_t address) {
  exchange_.set_receive_pointer(ready_, pc_, address);
}

void Supervisor::set_source(uint32_t tile) { exchange_.set_source(ready_, pc_, tile); }

}  // namespace ipusim
