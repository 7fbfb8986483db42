// One tile's supervisor and workers, in plain C++. Different tiles may run on different threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "exchange/events.h"
#include "isa/exchange_limits.h"
#include "isa/executable.h"
#include "isa/fault_kind.h"
#include "isa/target.h"
#include "sim/core/code_cache.h"
#include "sim/engine_kind.h"

namespace ipusim {

class TileObserver;
struct WorkerSpan;
template <typename Event>
struct BoundedLog;

enum class StopReason : uint8_t {
  SyncInternal,
  SyncHost,
  SyncExternal,
  SyncReceive,
  End,  ///< the supervisor's `exitz`
  Fault,
  CycleLimit,
};

/// `cycle` is that of the instruction that stopped the tile, or the limit. A barrier and the
/// program's end first wait for the tile's workers, and `cycle` includes that wait.
struct TileStop {
  StopReason reason = StopReason::End;
  int64_t cycle = 0;
  uint32_t pc = 0;  ///< the supervisor's
};

struct TileFault {
  static constexpr int kSupervisor = -1;

  FaultKind kind = FaultKind::BadInstruction;
  int tile = 0;
  int worker = kSupervisor;
  int64_t cycle = 0;
  uint32_t pc = 0;
  uint32_t word = 0;  ///< the instruction at `pc`; 0, which is none, if there is no code there
  std::string detail;

  bool operator==(const TileFault&) const = default;
};

/// The supervisor issued an instruction with a step mark.
struct PassedMark {
  int64_t cycle = 0;
  uint32_t step = 0;

  bool operator==(const PassedMark&) const = default;
};

class TileCore {
 public:
  /// `memory` is the tile's `target.tile_bytes`, into which the caller loads `image`. All that is
  /// passed by reference must outlive the core.
  TileCore(const Target& target, int tile, std::span<std::byte> memory, const TileImage& image,
           const CodeCache& code, EngineKind engine);
  ~TileCore();
  TileCore(const TileCore&) = delete;
  TileCore& operator=(const TileCore&) = delete;

  /// Abandons any run in hand and clears all registers but the random generators', the marks and
  /// the instruction count. The supervisor will issue `entry` in `cycle`.
  void start(uint32_t entry, int64_t cycle);

  /// From now on `observer` sees every instruction; null for none.
  void observe(TileObserver* observer);

  /// From now on `log` gets each worker's run, by the tile's next stop; null for none.
  void log_workers(BoundedLog<WorkerSpan>* log);

  /// Runs until the tile stops, issuing nothing in or after `cycle_limit`. After CycleLimit, call
  /// it again with a later limit. The last slots before a limit run slowly, so leave a million
  /// cycles or so between limits.
  TileStop run(int64_t cycle_limit);

  /// A chip's tiles do not fit the host's cache, so each is fetched while others run: first its own
  /// state, and a tile later what that points to.
  void prefetch_state() const;
  void prefetch_work() const;

  /// After a stop at a `sync`: the next instruction issues in `cycle`, which is later than the
  /// stop's. Clears the exchange events.
  void resume(int64_t cycle);

  /// What the supervisor has asked of the fabric since the last `resume`.
  const ExchangeEvents& exchange_events() const;

  /// If those events come from straight code that began as the barrier opened, and so are the same
  /// every time, its address. Otherwise 0.
  uint32_t exchange_script() const;

  /// Oldest first. The caller clears those that it has dealt with.
  std::vector<PassedMark>& passed_marks();

  uint32_t host_transfer() const;
  uint32_t link_transfer() const;

  /// Since `start`. A bundle counts as two. Unspecified after a fault.
  int64_t instructions_retired() const;

  /// The tile's earliest fault, after a stop for one.
  const TileFault& fault() const;

  /// The end of the last code segment.
  uint32_t writable_base() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace ipusim
