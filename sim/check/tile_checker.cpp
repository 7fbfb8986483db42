// The checks on each instruction. tile_traffic.cpp follows what enters and leaves the tile.
#include "sim/check/tile_checker.h"

#include <algorithm>

#include "sim/check/float_events.h"
#include "sim/core/tile_state.h"

namespace ipusim::check {
namespace {

/// One that is not is about to fault.
bool is_valid(const MemoryAccess& access, const TileMemory& memory) {
  const uint32_t lowest = access.is_store ? memory.writable_base() : memory.base();
  return access.address % access.bytes == 0 && access.address >= lowest &&
         uint64_t{access.address} + access.bytes <= memory.end();
}

}  // namespace

TileChecker::TileChecker(const Executable& executable, int tile, Machine& machine)
    : executable_(executable),
      machine_(machine),
      guide_(executable, tile),
      taints_{Taint(executable.target, kAllBits), Taint(executable.target, 0)},
      races_(executable.target) {
  TaintedMemory& memory = unwritten().memory();
  for (const Segment& segment : executable.tiles[tile].segments) {
    memory.trust(segment.address, executable.blobs[segment.blob].bytes.size());
  }
  for (const TileVariable& variable : guide_.symbols().variables) {
    if (variable.is_preset) memory.trust(variable.address, variable.bytes);
    if (variable.live == CodeRange{}) continue;
    turnovers_.emplace(variable.live.begin, &variable);
    turnovers_.emplace(variable.live.end, &variable);
  }
}

std::vector<Report> TileChecker::take_reports() {
  std::vector<Report> reports;
  for (auto& [key, report] : std::exchange(reports_, {})) reports.push_back(std::move(report));
  return reports;
}

void TileChecker::before_run(const TileState& tile, const Supervisor& /*supervisor*/) {
  tile_ = &tile;
  guide_.restart();
  for (Taint& taint : taints_) taint.restart();
  races_.forget();
  races_.join(0);
  vertex_ = nullptr;
  vertex_of_.assign(tile.workers.size(), nullptr);
  is_running_.assign(tile.workers.size(), false);
  arriving_ = nullptr;
  link_barriers_ = 0;
}

Suspicion TileChecker::suspect(CheckKind kind, const IssueView& issue,
                               const MemoryAccess& access) const {
  return {kind,           guide_.site_of(issue), guide_.position(),
          access.address, access.bytes,          access.is_store};
}

void TileChecker::report(const Suspicion& what, std::string consequence) {
  const auto [entry, is_new] = reports_.try_emplace({what.kind, what.site.pc});
  if (is_new || what.site.cycle < entry->second.what.site.cycle) {
    entry->second = {what, std::move(consequence)};
  }
}

bool TileChecker::speculates(const IssueView& issue) const {
  return executable_.blobs[tile_->code.require(issue.pc).blob].source.reads_ahead;
}

void TileChecker::before_issue(const IssueView& issue) {
  if (issue.worker == TileFault::kSupervisor) follow_supervisor(issue);
  const MemoryAccesses accesses = memory_accesses(issue.main, issue.context);
  for (Taint& taint : taints_) {
    taint.begin(issue);
    check_decision(taint, issue, accesses);
  }
  for (const MemoryAccess& access : accesses) {
    if (is_valid(access, issue.context.memory)) check_access(issue, access);
  }
  if (issue.aux.row != nullptr) check_floats(issue);
  for (Taint& taint : taints_) taint.end();
}

void TileChecker::follow_supervisor(const IssueView& issue) {
  if (arriving_ != nullptr) receive_over_links(*std::exchange(arriving_, nullptr));
  guide_.follow(issue.pc);
  for (auto [at, end] = turnovers_.equal_range(issue.pc); at != end; ++at) {
    for (Taint& taint : taints_) taint.memory().blank(at->second->address, at->second->bytes);
  }
  const std::vector<TileVertex>& vertices = guide_.symbols().vertices;
  const auto next = std::ranges::upper_bound(
      vertices, issue.pc, {}, [](const TileVertex& vertex) { return vertex.launch.begin; });
  if (next != vertices.begin() && std::prev(next)->launch.contains(issue.pc)) {
    vertex_ = &*std::prev(next);
  } else if (guide_.position() == issue.pc) {
    vertex_ = nullptr;
  }

  const auto& [row, operands, starts_bundle] = issue.main;
  if (row->waits_for_workers) races_.join(issue.context.cycle);
  if (row->mnemonic == "sync") {
    meet_barrier(issue, static_cast<Zone>(operands[0]));
  } else if (row->waits_for_workers) {
    for (const HostPart& part : host_parts_) {
      if (part.stream == nullptr) check_handed_over(issue, part);
    }
  } else if (row->mnemonic == "put" && static_cast<Csr>(operands[0]) == Csr::Cr &&
             (issue.context.m.get(operands[1]) & kCrZeroWeights) != 0) {
    for (Taint& taint : taints_) taint.trust_weights();
  }
}

void TileChecker::after_issue(const IssueView& issue, int64_t /*cycles*/) {
  const auto runs = [&](int worker) { return tile_->workers[worker].next_cycle != kNever; };
  if (issue.worker != TileFault::kSupervisor) {
    is_running_[issue.worker] = runs(issue.worker);
  } else if (issue.main.row->pipe == Pipe::Supervisor) {
    for (int worker = 0; worker < std::ssize(is_running_); ++worker) {
      if (is_running_[worker] || !runs(worker)) continue;
      is_running_[worker] = true;
      vertex_of_[worker] = vertex_;
      races_.launch(worker, issue.context.cycle);
    }
  }
}

void TileChecker::check_decision(Taint& taint, const IssueView& issue,
                                 const MemoryAccesses& accesses) {
  for (const DecodedInstruction* half : {&issue.main, &issue.aux}) {
    const Suspicion* reason = taint.compute(*half);
    if (reason == nullptr) continue;
    const auto is_harmless = [&](const MemoryAccess& access) {
      return !access.is_store && is_valid(access, issue.context.memory);
    };
    const MemoryUse use = half->row->memory;
    if (use == MemoryUse::Load && speculates(issue) && std::ranges::all_of(accesses, is_harmless)) {
      for (const MemoryAccess& load : accesses) taint.taint(load, *reason);
    } else {
      report(*reason,
             fmt::format("the value decides {} `{}` at {:#x} on tile {}, at cycle {}",
                         use == MemoryUse::None ? "the course of" : "the address of",
                         half->row->mnemonic, issue.pc, guide_.tile(), issue.context.cycle));
    }
  }
}

void TileChecker::check_access(const IssueView& issue, const MemoryAccess& access) {
  if (access.is_store) {
    check_ownership(issue, access);
    for (Taint& taint : taints_) taint.store(access);
  } else {
    const Suspicion read = suspect(CheckKind::Unwritten, issue, access);
    const TaintedMemory& memory = unwritten().memory();
    if (memory.is_all_tainted(access.address, access.bytes) && !speculates(issue)) {
      const Suspicion* earlier = memory.reason(access.address);
      report(earlier != nullptr && earlier->kind == CheckKind::Race ? *earlier : read);
    } else {
      unwritten().load(access, read);
    }
    spoilt().load(access, read);
  }
  check_race(issue, access);
}

void TileChecker::check_race(const IssueView& issue, const MemoryAccess& access) {
  const Touch now{issue.context.cycle, issue.pc, static_cast<int16_t>(issue.worker),
                  access.is_store};
  for (uint32_t offset = 0; offset < access.bytes; offset += kWordBytes) {
    const std::optional<Touch> rival = races_.touch(access.address + offset, now);
    if (!rival) continue;
    MemoryAccess word = access;
    word.address += offset;
    word.bytes = std::min(access.bytes, kWordBytes);
    word.first += static_cast<int>(offset / kWordBytes);
    Suspicion race = suspect(CheckKind::Race, issue, word);
    race.rival = *rival;
    if (!access.is_store && speculates(issue)) {
      unwritten().taint(word, race);
    } else {
      report(race);
    }
  }
}

void TileChecker::check_ownership(const IssueView& issue, const MemoryAccess& store) {
  const bool is_supervisor = issue.worker == TileFault::kSupervisor;
  const TileVertex* vertex = is_supervisor ? vertex_ : vertex_of_[issue.worker];
  // The supervisor is part of a vertex only inside a codelet that it has called.
  if (vertex == nullptr || (is_supervisor && vertex->launch.contains(issue.pc))) return;
  for (uint32_t address = store.address; address < store.address + store.bytes;
       address += kWordBytes) {
    const auto holds = [&](uint32_t index) {
      return guide_.symbols().variables[index].contains(address);
    };
    if (address - vertex->state_address < vertex->state_bytes) continue;
    if (std::ranges::any_of(vertex->variables, holds)) continue;
    return report(suspect(CheckKind::StrayWrite, issue, {address, kWordBytes, true}));
  }
}

void TileChecker::check_floats(const IssueView& issue) {
  for (const auto& [kind, cell, bits] : float_events(issue.aux, issue.context)) {
    Suspicion event = suspect(kind, issue);
    event.site.in_aux_half = true;
    if (speculates(issue) || unwritten().reads_taint(issue.aux)) {
      spoilt().taint(cell, bits, event);
    } else {
      report(event);
    }
  }
}

}  // namespace ipusim::check
