#include "sim/core/tile_core.h"

#include "sim/core/engines.h"
#include "sim/core/host_float_mode.h"
#include "sim/core/tile_observer.h"
#include "support/prefetch.h"

namespace ipusim {

struct TileCore::Parts {
  Parts(const Target& target, int id, std::span<std::byte> memory, const TileImage& image,
        const CodeCache& code, EngineKind engine)
      : code(code),
        engine(engine),
        tile(target, id, memory, image, code.blobs()),
        supervisor(tile, image.marks) {}

  const CodeCache& code;
  EngineKind engine;
  TileObserver* observer = nullptr;
  TileState tile;
  Supervisor supervisor;
};

TileCore::TileCore(const Target& target, int tile, std::span<std::byte> memory,
                   const TileImage& image, const CodeCache& code, EngineKind engine)
    : parts_(std::make_unique<Parts>(target, tile, memory, image, code, engine)) {}

TileCore::~TileCore() = default;

void TileCore::start(uint32_t entry, int64_t cycle) {
  parts_->tile.reset();
  parts_->supervisor.start(entry, cycle);
  if (parts_->observer != nullptr) {
    parts_->observer->before_run(parts_->tile, parts_->supervisor);
  }
}

void TileCore::observe(TileObserver* observer) { parts_->observer = observer; }

void TileCore::log_workers(BoundedLog<WorkerSpan>* log) { parts_->supervisor.log_workers(log); }

TileStop TileCore::run(int64_t cycle_limit) {
  auto& [code, engine, observer, tile, supervisor] = *parts_;
  tile.observer = observer != nullptr && observer->wants_issues() ? observer : nullptr;
  const HostFloatMode float_mode;
  if (engine == EngineKind::Fast && tile.observer == nullptr) {
    run_fast_engine(tile, supervisor, code, cycle_limit);
  } else {
    run_reference_engine(tile, supervisor, cycle_limit);
  }
  if (tile.fault) return {StopReason::Fault, tile.fault->cycle, supervisor.pc()};
  return supervisor.stop().value_or(TileStop{StopReason::CycleLimit, cycle_limit, supervisor.pc()});
}

void TileCore::prefetch_state() const {
  const auto* start = reinterpret_cast<const std::byte*>(parts_.get());
  prefetch_bytes(start, reinterpret_cast<const std::byte*>(&parts_->tile.weights) - start);
  prefetch_bytes(&parts_->supervisor, sizeof(Supervisor));
}

void TileCore::prefetch_work() const { parts_->supervisor.prefetch(); }

void TileCore::resume(int64_t cycle) { parts_->supervisor.resume(cycle); }

const ExchangeEvents& TileCore::exchange_events() const {
  return parts_->supervisor.exchange_events();
}

uint32_t TileCore::exchange_script() const { return parts_->supervisor.exchange_script(); }

std::vector<PassedMark>& TileCore::passed_marks() { return parts_->supervisor.passed_marks(); }

uint32_t TileCore::host_transfer() const { return parts_->supervisor.host_transfer(); }

uint32_t TileCore::link_transfer() const { return parts_->supervisor.link_transfer(); }

int64_t TileCore::instructions_retired() const {
  int64_t retired = parts_->supervisor.retired();
  for (const Worker& worker : parts_->tile.workers) retired += worker.retired;
  return retired;
}

const TileFault& TileCore::fault() const { return parts_->tile.fault.value(); }

uint32_t TileCore::writable_base() const { return parts_->tile.memory.writable_base(); }

}  // namespace ipusim
