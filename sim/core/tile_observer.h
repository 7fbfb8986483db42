// Watching the instructions of a tile, for tracers, debuggers and checkers.
#pragma once

#include <cstdint>

#include "isa/instruction.h"
#include "isa/machine/context.h"

namespace ipusim {

class Supervisor;
struct TileState;

/// An instruction or a bundle, as it issues. `context` lasts as long as the device, and the other
/// references as long as the call.
struct IssueView {
  int worker = 0;  ///< or TileFault::kSupervisor
  uint32_t pc = 0;
  const DecodedInstruction& main;  ///< a missing half has no row
  const DecodedInstruction& aux;
  const Context& context;  ///< the thread's registers, the tile's memory, and the `cycle`
};

/// Words from the fabric.
struct Receipt {
  int sender = 0;  ///< counted across the machine
  uint32_t from_address = 0;
  uint32_t to_address = 0;
  uint32_t words = 0;
};

/// A tile that is watched runs on the reference engine, so the calls come in the order of their
/// cycles. They may come on any host thread, but never two at once for one tile. An exception from
/// one ends the run.
class TileObserver {
 public:
  virtual ~TileObserver() = default;

  /// Both last as long as the device.
  virtual void before_run(const TileState& /*tile*/, const Supervisor& /*supervisor*/) {}

  /// Asked as the tile leaves a `sync`, and now and then between. While no observer wants them,
  /// none sees the tile's instructions, and it may run on the fast engine.
  virtual bool wants_issues() { return true; }

  virtual void before_issue(const IssueView& /*issue*/) {}

  /// Not called if the instruction faults. It keeps its thread busy for `cycles`.
  virtual void after_issue(const IssueView& /*issue*/, int64_t /*cycles*/) {}

  /// No tile of the chip runs during the call.
  virtual void after_receipt(const Receipt& /*receipt*/) {}
};

}  // namespace ipusim
