#include "sim/tile.h"

#include <algorithm>
#include <utility>

#include "sim/fault_report.h"
#include "support/prefetch.h"

namespace ipusim {

Tile::Tile(const sc_core::sc_module_name& name, const Executable& executable, int index,
           std::span<std::byte> memory)
    : sc_module(name), executable_(executable), index_(index), memory_(memory) {}

void Tile::load(const CodeCache& code, EngineKind engine) {
  const Target& target = executable_.target;
  const TileImage& image = executable_.tiles[index_];
  for (const Segment& segment : image.segments) {
    std::ranges::copy(executable_.blobs[segment.blob].bytes,
                      memory_.data() + (segment.address - target.memory_base));
  }
  if (!image.entries.empty()) core_.emplace(target, index_, memory_, image, code, engine);
}

void Tile::start(uint32_t entry_point, TileLog& log, const RunOptions& options,
                 RunDetails& details) {
  if (!core_) return;
  std::vector<TileObserver*>& observers = observers_.members;
  observers.clear();
  for (auto [own, end] = options.observers.equal_range(index_); own != end; ++own) {
    // A tool may have been attached to the same options before each of several runs.
    if (std::ranges::count(observers, own->second) == 0) observers.push_back(own->second);
  }
  const bool is_traced = !details.tiles.empty() && details.tiles[index_].is_kept;
  core_->log_workers(is_traced ? &details.tiles[index_].workers : nullptr);
  if (details.request.instructions_of == index_) {
    observers.push_back(&tracer_.emplace(details.tiles[index_].instructions));
  }
  core_->observe(observers.empty() ? nullptr : &observers_);
  core_->start(executable_.tiles[index_].entries[entry_point], 0);
  log_ = &log;
  state_ = State::Running;
  exchange_key_ = kTakesNoPart;
  step_.reset();
}

void Tile::leave_barrier(int64_t cycle) {
  if (state_ != State::Resting) return;
  core_->resume(cycle);
  state_ = State::Running;
}

void Tile::leave_exchange() {
  if (state_ != State::Receiving) return;
  log_->end_exchange(stop_.cycle + 1);
  core_->resume(stop_.cycle + 1);
  state_ = State::Running;
}

void Tile::report_received(std::span<const WordCopy> copies) {
  if (observers_.members.empty()) return;
  const Target& target = executable_.target;
  const auto address = [&](uint32_t word) {
    return target.memory_base + word * kExchangeWordBytes;
  };
  for (const WordCopy copy : copies) {
    observers_.after_receipt({index_ - index_ % target.tiles + static_cast<int>(copy.sender),
                              address(copy.from), address(copy.to),
                              static_cast<uint32_t>(copy.words)});
  }
}

void Tile::advance(int64_t cycle_limit) {
  if (state_ != State::Running) return;
  stop_ = core_->run(cycle_limit);
  log_marks();
  exchange_key_ = core_->exchange_script();
  if (exchange_key_ == 0) {
    exchange_key_ = core_->exchange_events().empty() ? kTakesNoPart : kUnrepeatable;
  }
  switch (stop_.reason) {
    case StopReason::CycleLimit:
      break;
    case StopReason::Fault:
      set_fault(core_->fault());
      break;
    case StopReason::SyncReceive:
      state_ = State::Receiving;
      break;
    case StopReason::SyncInternal:
    case StopReason::SyncHost:
    case StopReason::SyncExternal:
    case StopReason::End:
      state_ = State::Resting;
      log_->arrive(stop_.cycle + 1);
      break;
  }
}

void Tile::prefetch_work() const {
  if (!core_) return;
  core_->prefetch_work();
  prefetch_bytes(log_, sizeof(TileLog));
}

void Tile::log_marks() {
  // A supervisor may have run on past the fault of one of its workers.
  const int64_t last = stop_.reason == StopReason::Fault ? core_->fault().cycle : INT64_MAX;
  for (const PassedMark& mark : core_->passed_marks()) {
    if (mark.cycle > last) break;
    log_->pass_mark(mark.step, mark.cycle);
    step_ = mark.step;
  }
  core_->passed_marks().clear();
}

void Tile::set_fault(TileFault fault) {
  if (state_ == State::Faulted && fault_.cycle <= fault.cycle) return;
  fault_ = std::move(fault);
  if (is_exchanging()) exchange_key_ = kUnrepeatable;
  state_ = State::Faulted;
}

ExchangeSide Tile::exchange_side() {
  if (!is_exchanging()) return {};
  return {&core_->exchange_events(), cycle(), SendIndex(core_->exchange_events().sends)};
}

void Tile::fail_to_receive(ReceiveFault fault) {
  set_fault({.kind = fault.kind,
             .tile = index_,
             .cycle = fault.cycle,
             .pc = fault.pc,
             .detail = std::move(fault.detail)});
}

std::optional<SyncRequest> Tile::sync_request() const {
  if (state_ == State::Unused) return std::nullopt;
  SyncRequest request = {.cycle = stop_.cycle + 1};
  if (stop_.reason == StopReason::SyncInternal) request.zone = Zone::Internal;
  if (stop_.reason == StopReason::SyncHost) {
    request.zone = Zone::Host;
    request.transfer = core_->host_transfer();
  }
  if (stop_.reason == StopReason::SyncExternal) {
    request.zone = Zone::External;
    request.transfer = core_->link_transfer();
  }
  return request;
}

void Tile::raise_fault() const {
  const FaultSite site = {index_, fault_.worker, fault_.cycle, fault_.pc, step_};
  throw SitedFault(executable_, site, to_string(fault_.kind), fault_.detail);
}

void Tile::raise(std::string_view kind, std::string_view detail) const {
  const FaultSite site = {index_, TileFault::kSupervisor, stop_.cycle, stop_.pc, step_};
  throw SitedFault(executable_, site, kind, detail);
}

}  // namespace ipusim
